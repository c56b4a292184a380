library_sources += files('exact.c', 'gemm.c', 'model.c', 'plan.c', '../cpu/product.c')
