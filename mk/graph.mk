.PHONY: bench-graph bench-jax

bench-graph: $(OUT)/bench-graph ## Time building and comparing graphs
	$<

bench-jax: python-site ## Time JAX's compare_jaxprs and Keel's on the same jaxprs
	PYTHONPATH=$(PYTHON_SITE) $(PYTHON_BIN)/python benches/graph_jax.py
