# Replaces runs of cheap float ops among `values` by one `LoopCall` each, which has `orders`, and
# returns the numbers of the values in the order to compute them.
cdef list gather_runs(list values, list sizes, list uniform, list results, Py_ssize_t least_ops)

# The number of each order, by its name.
cdef dict order_codes()
