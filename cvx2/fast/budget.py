from cvx2.errors import SizeError
def require_memory(problem, method, max_memory):
    if 8 * problem.t**2 * 1.3 > max_memory:
        raise SizeError("too many points for max_memory; use fewer")
