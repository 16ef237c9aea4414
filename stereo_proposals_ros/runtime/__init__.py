"""JIT compilation, SIMD types, threads, buffers, timing and output files."""
