"""The models of the talk "Learning with Output Kernels and Latent Kernels", stated in CVXPY.

Points are rows, F is any matrix with K = FF', and `a` is the regularisation weight.
"""
