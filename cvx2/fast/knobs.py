from types import SimpleNamespace
KN = SimpleNamespace(sigma2=1.0, quant=1.0, maxw=96, wmul=1.0, spare=12, steps=30, rho=0.3, pc=0, mem=8,
  up=0.3, down=0.06, fac=1.3, sigma0=1.0, p0=8, add=4, avg=0.0, verbose=0, lob=6, trim=1e-9, sparecut=1e-5, grow=0.01, s2=0.0,
  hand=1e-3, warm=1, mu0=1.0, kappa=1.0, keep=8, extra=2, w0=0.1, wg=10, frac=0.9, drop=0.0, dl=1.0, addn=1, mom=0.0, qcut=1e-7, prune=0.0)
