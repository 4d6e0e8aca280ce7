def jit(function):
    return function
