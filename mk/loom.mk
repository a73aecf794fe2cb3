.PHONY: test-loom

test-loom: ## Check the pool's hand-off, sleep and barrier code with loom
	RUSTFLAGS='--cfg keel_loom' $(CARGO) test --release --locked --no-default-features \
	  --target-dir $(TARGET_DIR)/loom --lib parallel::engine::models
