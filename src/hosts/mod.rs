//! What other libraries need to run on Keel's pool.

pub mod openblas;
pub mod openmp;
pub mod tvm;
