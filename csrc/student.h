/* A mixture of multivariate Student-t distributions, laid out for student_kernels.h. */
#ifndef FB_STUDENT_H
#define FB_STUDENT_H

/* Vectors and matrix columns are padded with zeros to a multiple of this many values. */
#define FB_STUDENT_PAD 8

typedef struct {
    int n_components, n_dims, stride;
    const double *means;          /* component x stride */
    const double *inverses;       /* component x column x stride: inverse Cholesky factors */
    const double *log_constants;  /* the weight and normaliser of each component, padded */
    const double *inverse_dofs;   /* padded */
    const double *exponents;      /* (dof + n_dims) / 2, padded */
} fb_student_mixture;

#endif
