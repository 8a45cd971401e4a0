from types import SimpleNamespace
KN = SimpleNamespace(sigma2=1.0, quant=1.0, maxw=96, wmul=1.0, spare=12, steps=30, rho=0.3, pc=1, mem=8,
  up=1.0, down=0.05, smin=1.0, fac=1.3, sigma0=1.0, p0=8, add=4, avg=0.6, avg_from=0.5, rough=0, stiff=0.01, inj=0.1, recycle=0, keepH=1, asteps=40, est=0, pav=0.0, st0=30, stinc=5, f32=1, verbose=0, lob=12, share=0.2, ready=0.1, img=0, pw=32, addf=0.0, skip=0.5, tsig=500, wp=0.5, wsig=2.0, ratio=3, crounds=10, base=300, csig=1.0, ca=0.0, trim=1e-9, sparecut=1e-5, grow=0.01, s2=1.0,
  hand=1e-3, warm=1, mu0=1.0, kappa=1.0, keep=8, extra=2, w0=1.0, hold=0.03, anchor=1, wg=30, frac=0.9, drop=0.0, dl=1.0, addn=1, mom=0.0, qcut=1e-7, prune=0.0)
