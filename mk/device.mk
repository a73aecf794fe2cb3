.PHONY: bench-device

bench-device: $(OUT)/bench-device ## Time device names, the cache and the pick
	$<
