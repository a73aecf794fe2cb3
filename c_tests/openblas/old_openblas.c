// Stands in for an OpenBLAS from before the threads callback.

const char* openblas_get_config(void) { return "OpenBLAS 0.3.21 Haswell MAX_THREADS=64"; }
