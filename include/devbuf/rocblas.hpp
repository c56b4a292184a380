/* The buffer classes and checks of rocBLAS's test clients, on devbuf. See docs/migration.md. */
#ifndef DEVBUF_ROCBLAS_HPP
#define DEVBUF_ROCBLAS_HPP

#include <devbuf/rocblas_checks.hpp>
#include <devbuf/rocblas_device.hpp>
#include <devbuf/rocblas_host.hpp>

#endif
