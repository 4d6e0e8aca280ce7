"""Names of tensors' and modules' members, sorted by whether other everyday objects have them too."""

#: Also found on arrays, strings, containers, paths, images, data frames, loggers, trainers or option objects.
SHARED_NAMES = frozenset(
    """
    T abs absolute add all any apply argmax argmin argsort bool buffers ceil children clip compile conj cov cummax
    cummin cumprod cumsum data detach device diagonal diff div divide dot dtype eq eval exp expand flatten flip floor
    ge gt histogram imag index indices inverse item itemsize le log log10 log1p log2 lt max maximum mean median min
    minimum mode modules mul multinomial multiply name nbytes ndim ne nonzero norm parameters pow prod put quantile
    ravel real repeat reshape resize round select shape sign size solve sort split sqrt squeeze std sub subtract sum
    swapaxes take to tolist trace train transpose type unique values var view where
    load_state_dict state_dict zero_grad _version
    """.split()  # noqa: SIM905
)

#: Methods whose name alone shows a tensor.
TENSOR_ONLY_NAMES = frozenset(
    """
    abs_ absolute_ acos_ acosh_ add_ addbmm_ addcdiv_ addcmul_ addmm_ addmv_ addr_ apply_ arccos_ arccosh_ arcsin_
    arcsinh_ arctan2_ arctan_ arctanh_ as_strided as_strided_ as_strided_scatter as_subclass asin_ asinh_ atan2_ atan_
    atanh_ baddbmm_ bernoulli_ bitwise_and bitwise_and_ bitwise_left_shift bitwise_left_shift_ bitwise_not
    bitwise_not_ bitwise_or bitwise_or_ bitwise_right_shift bitwise_right_shift_ bitwise_xor bitwise_xor_ broadcast_to
    cauchy_ ccol_indices ceil_ cholesky_inverse cholesky_solve clamp_ clamp_max clamp_max_ clamp_min clamp_min_ clip_
    col_indices conj_physical conj_physical_ const_data_ptr copy_ copysign_ cos_ cosh_ count_nonzero crow_indices
    cumprod_ cumsum_ data_ptr deg2rad_ dense_dim detach_ diag_embed diagonal_scatter digamma_ div_ divide_
    element_size eq_ erf_ erfc_ erfinv_ exp2_ exp_ expand_as expm1_ exponential_ fill_ fill_diagonal_ fix_ float_power
    float_power_ floor_ floor_divide floor_divide_ fmod_ frac_ gcd_ ge_ geometric_ greater_ greater_equal
    greater_equal_ gt_ hash_tensor heaviside_ hypot_ i0_ igamma_ igammac_ index_add index_add_ index_copy index_copy_
    index_fill index_fill_ index_put index_put_ index_reduce index_reduce_ index_select int_repr lcm_ ldexp_ le_ lerp_
    less_ less_equal less_equal_ lgamma_ log10_ log1p_ log2_ log_ log_normal_ log_softmax logical_and logical_and_
    logical_not logical_not_ logical_or logical_or_ logical_xor logical_xor_ logit_ lt_ lu_solve map2_ map_
    masked_fill masked_fill_ masked_scatter masked_scatter_ masked_select matrix_exp matrix_power module_load mul_
    multiply_ mvlgamma_ nan_to_num nan_to_num_ narrow_copy ne_ neg_ negative_ new_empty new_empty_strided new_full
    new_ones new_tensor new_zeros nextafter_ nonzero_static normal_ not_equal not_equal_ pin_memory polygamma_ pow_
    put_ rad2deg_ random_ reciprocal_ record_stream register_hook register_post_accumulate_grad_hook relu_ remainder_
    renorm_ repeat_interleave requires_grad_ reshape_as resize_ resize_as resize_as_ resize_as_sparse_ resolve_conj
    resolve_neg retain_grad round_ row_indices rsqrt_ scatter_ scatter_add scatter_add_ scatter_reduce scatter_reduce_
    select_scatter set_ sgn_ share_memory_ sigmoid_ sign_ sin_ sinc_ sinh_ slice_inverse slice_scatter sparse_dim
    sparse_mask sparse_resize_ sparse_resize_and_clear_ split_with_sizes sqrt_ square_ squeeze_ storage_offset
    storage_type sub_ subtract_ sum_to_size swapaxes_ swapdims_ t_ take_along_dim tan_ tanh_ tensor_split to_dense
    to_sparse transpose_ triangular_solve tril_ triu_ true_divide true_divide_ trunc_ type_as uniform_
    unique_consecutive unsafe_chunk unsafe_split unsafe_split_with_sizes unsqueeze_ untyped_storage view_as xlogy_
    zero_ _indices _nnz _values align_as align_to refine_names symeig to_sparse_csr
    """.split()  # noqa: SIM905
)
