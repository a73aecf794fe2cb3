.PHONY: bench-config

bench-config: $(OUT)/bench-config ## Time config reads, scopes and launches with overrides
	$<
