# Written by tools/fit_polynomials.py.


cdef inline floating exp_tail(floating t) noexcept nogil:
    """exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2) / 2."""
    cdef floating total, even
    if floating is float:
        # relative error 2^-28.3
        total = <floating>0.0013820735039189458
        total = mul_add(total, t, <floating>0.008368675597012043)
        total = mul_add(total, t, <floating>0.04166826605796814)
        total = mul_add(total, t, <floating>0.1666652113199234)
        total = mul_add(total, t, <floating>0.4999999403953552)
        return total
    else:
        # relative error 2^-57.9
        total = <floating>2.5006642117002933e-08
        total = mul_add(total, t * t, <floating>2.7557561077536226e-06)
        total = mul_add(total, t * t, <floating>0.0001984126954224659)
        total = mul_add(total, t * t, <floating>0.008333333333472736)
        total = mul_add(total, t * t, <floating>0.1666666666666646)
        even = <floating>2.7630254797110303e-07
        even = mul_add(even, t * t, <floating>2.480149302203416e-05)
        even = mul_add(even, t * t, <floating>0.0013888888943818505)
        even = mul_add(even, t * t, <floating>0.041666666666528504)
        total = mul_add(even, t, total)
        return mul_add(total, t, <floating>0.5000000000000011)


cdef inline floating expm1_tail(floating t) noexcept nogil:
    """The same, accurate relative to exp(r) - 1."""
    cdef floating total, even
    if floating is float:
        # relative error 2^-31.1
        total = <floating>0.00019763351883739233
        total = mul_add(total, t, <floating>0.001393232843838632)
        total = mul_add(total, t, <floating>0.008333544246852398)
        total = mul_add(total, t, <floating>0.04166649281978607)
        total = mul_add(total, t, <floating>0.1666666567325592)
        total = mul_add(total, t, <floating>0.5)
        return total
    else:
        # relative error 2^-61.6
        total = <floating>2.5108657111294805e-08
        total = mul_add(total, t * t, <floating>2.7557245229655976e-06)
        total = mul_add(total, t * t, <floating>0.00019841269885277724)
        total = mul_add(total, t * t, <floating>0.008333333333321813)
        total = mul_add(total, t * t, <floating>0.16666666666666677)
        even = <floating>2.0895823300538676e-09
        even = mul_add(even, t * t, <floating>2.7557323167750316e-07)
        even = mul_add(even, t * t, <floating>2.4801587286630607e-05)
        even = mul_add(even, t * t, <floating>0.0013888888888889802)
        even = mul_add(even, t * t, <floating>0.04166666666666669)
        total = mul_add(even, t, total)
        return mul_add(total, t, <floating>0.5)


cdef inline floating short_exp_tail(floating t) noexcept nogil:
    """The same, for a float result."""
    cdef floating total
    # relative error 2^-34.2
    total = <floating>0.0001979040955826845
    total = mul_add(total, t, <floating>0.0013944693199614518)
    total = mul_add(total, t, <floating>0.008333497114296352)
    total = mul_add(total, t, <floating>0.04166629449944248)
    total = mul_add(total, t, <floating>0.16666665868074468)
    total = mul_add(total, t, <floating>0.5000000067804719)
    return total


cdef inline floating log_tail(floating t) noexcept nogil:
    """2 atanh(s) = 2 s + s^3 P(s^2), for |s| <= 3 - sqrt(8)."""
    cdef floating total
    if floating is float:
        # relative error 2^-30.2
        total = <floating>0.29871055483818054
        total = mul_add(total, t, <floating>0.39977577328681946)
        total = mul_add(total, t, <floating>0.6666677594184875)
        return total
    else:
        # relative error 2^-59.5
        total = <floating>0.14795994491516604
        total = mul_add(total, t, <floating>0.15314052522426425)
        total = mul_add(total, t, <floating>0.18183563950816012)
        total = mul_add(total, t, <floating>0.22222198587489797)
        total = mul_add(total, t, <floating>0.2857142874215773)
        total = mul_add(total, t, <floating>0.39999999999416297)
        total = mul_add(total, t, <floating>0.6666666666666734)
        return total


cdef inline floating short_log_tail(floating t) noexcept nogil:
    """The same, for the logarithm in a float power."""
    cdef floating total
    # relative error 2^-37.6
    total = <floating>0.23582620084026062
    total = mul_add(total, t, <floating>0.2853728531743418)
    total = mul_add(total, t, <floating>0.4000033553118141)
    total = mul_add(total, t, <floating>0.6666666564407709)
    return total


cdef inline floating long_log_tail(floating t) noexcept nogil:
    """2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)."""
    cdef floating total
    # relative error 2^-66.3
    total = <floating>0.13196755270842275
    total = mul_add(total, t, <floating>0.13256772361754066)
    total = mul_add(total, t, <floating>0.1538675925713639)
    total = mul_add(total, t, <floating>0.1818178432575611)
    total = mul_add(total, t, <floating>0.22222222520391813)
    total = mul_add(total, t, <floating>0.2857142857009696)
    total = mul_add(total, t, <floating>0.4000000000000226)
    return total


cdef inline floating sin_tail(floating t) noexcept nogil:
    """sin(x) = x + x^3 P(x^2), for |x| <= 0.7855."""
    cdef floating total
    if floating is float:
        # relative error 2^-27.9
        total = <floating>-0.00019518283079378307
        total = mul_add(total, t, <floating>0.008332189172506332)
        total = mul_add(total, t, <floating>-0.16666655242443085)
        return total
    else:
        # relative error 2^-57.9
        total = <floating>1.5895444504860852e-10
        total = mul_add(total, t, <floating>-2.5050734563849307e-08)
        total = mul_add(total, t, <floating>2.7557313539479284e-06)
        total = mul_add(total, t, <floating>-0.0001984126982936074)
        total = mul_add(total, t, <floating>0.008333333333321842)
        total = mul_add(total, t, <floating>-0.1666666666666663)
        return total


cdef inline floating cos_tail(floating t) noexcept nogil:
    """cos(x) = 1 - x^2 / 2 + x^4 P(x^2), for |x| <= pi / 4."""
    cdef floating total
    if floating is float:
        # relative error 2^-33.1
        total = <floating>2.4430661142105237e-05
        total = mul_add(total, t, <floating>-0.00138873013202101)
        total = mul_add(total, t, <floating>0.04166664555668831)
        return total
    else:
        # relative error 2^-64.2
        total = <floating>-1.1359916817783456e-11
        total = mul_add(total, t, <floating>2.0875728987251846e-09)
        total = mul_add(total, t, <floating>-2.7557314399234673e-07)
        total = mul_add(total, t, <floating>2.480158728966686e-05)
        total = mul_add(total, t, <floating>-0.001388888888887447)
        total = mul_add(total, t, <floating>0.0416666666666666)
        return total


cdef inline floating tanh_tail(floating t) noexcept nogil:
    """tanh(x) = x + x^3 P(x^2), for |x| <= 0.34."""
    cdef floating total, even
    if floating is float:
        # relative error 2^-24.9
        total = <floating>-0.049404747784137726
        total = mul_add(total, t, <floating>0.13303372263908386)
        total = mul_add(total, t, <floating>-0.33332768082618713)
        return total
    else:
        # relative error 2^-57.2
        total = <floating>0.0004803987770674514
        total = mul_add(total, t * t, <floating>0.003589573134513721)
        total = mul_add(total, t * t, <floating>0.02186948199667412)
        total = mul_add(total, t * t, <floating>0.1333333333318752)
        even = <floating>-0.0014332417854481649
        even = mul_add(even, t * t, <floating>-0.008863066549709808)
        even = mul_add(even, t * t, <floating>-0.05396825382792592)
        total = mul_add(even, t, total)
        return mul_add(total, t, <floating>-0.33333333333332815)


cdef inline floating atan_tail(floating t) noexcept nogil:
    """atan(x) = x + x^3 P(x^2), for |x| <= 0.5."""
    cdef floating total, even
    if floating is float:
        # relative error 2^-27.5
        total = <floating>-0.05127730965614319
        total = mul_add(total, t, <floating>0.10157105326652527)
        total = mul_add(total, t, <floating>-0.14174407720565796)
        total = mul_add(total, t, <floating>0.19994176924228668)
        total = mul_add(total, t, <floating>-0.3333323299884796)
        return total
    else:
        # relative error 2^-57.8
        total = <floating>0.010116971007501927
        total = mul_add(total, t * t, <floating>0.04186517018827021)
        total = mul_add(total, t * t, <floating>0.05858300103820498)
        total = mul_add(total, t * t, <floating>0.07692073932532852)
        total = mul_add(total, t * t, <floating>0.11111110659692547)
        total = mul_add(total, t * t, <floating>0.1999999999990312)
        even = <floating>-0.027435138971501502
        even = mul_add(even, t * t, <floating>-0.0512201067738204)
        even = mul_add(even, t * t, <floating>-0.06663810806568313)
        even = mul_add(even, t * t, <floating>-0.0909089624609523)
        even = mul_add(even, t * t, <floating>-0.14285714276387124)
        total = mul_add(even, t, total)
        return mul_add(total, t, <floating>-0.3333333333333298)


cdef inline floating erf_tail(floating t) noexcept nogil:
    """erf(x) = x + x P(x^2), for |x| <= 1."""
    cdef floating total, even
    if floating is float:
        # relative error 2^-29.6
        total = <floating>7.920368079794571e-05
        total = mul_add(total, t, <floating>-0.0008030761382542551)
        total = mul_add(total, t, <floating>0.005190733820199966)
        total = mul_add(total, t, <floating>-0.02685512602329254)
        total = mul_add(total, t, <floating>0.11283618211746216)
        total = mul_add(total, t, <floating>-0.3761262893676758)
        total = mul_add(total, t, <floating>0.12837916612625122)
        return total
    else:
        # relative error 2^-55.9
        total = <floating>-7.549045410126126e-10
        total = mul_add(total, t * t, <floating>-1.617768361443172e-07)
        total = mul_add(total, t * t, <floating>-1.492441054741368e-05)
        total = mul_add(total, t * t, <floating>-0.0008548325412406205)
        total = mul_add(total, t * t, <floating>-0.026866170641843466)
        total = mul_add(total, t * t, <floating>-0.3761263890318334)
        even = <floating>1.3587252429248907e-08
        even = mul_add(even, t * t, <floating>1.6443396523073386e-06)
        even = mul_add(even, t * t, <floating>0.0001205527796452891)
        even = mul_add(even, t * t, <floating>0.0052239775954931855)
        even = mul_add(even, t * t, <floating>0.11283791670936467)
        total = mul_add(even, t, total)
        return mul_add(total, t, <floating>0.12837916709551256)


cdef inline floating log_erfc(floating t) noexcept nogil:
    """erf(x) = 1 - exp(P(x - 1) - x^2), from 1 to where that rounds to 1."""
    cdef floating total, even
    if floating is float:
        # relative error 2^-25.8
        total = <floating>-0.0011328825494274497
        total = mul_add(total, t, <floating>0.00898412149399519)
        total = mul_add(total, t, <floating>-0.04099355638027191)
        total = mul_add(total, t, <floating>0.1567637026309967)
        total = mul_add(total, t, <floating>-0.638957679271698)
        total = mul_add(total, t, <floating>-0.8496056199073792)
        return total
    else:
        # relative error 2^-57.0
        total = <floating>-4.943713650706064e-12
        total = mul_add(total, t * t, <floating>-1.3361951323566732e-09)
        total = mul_add(total, t * t, <floating>-3.378327535026082e-08)
        total = mul_add(total, t * t, <floating>2.0268998340355655e-07)
        total = mul_add(total, t * t, <floating>9.668081092977946e-06)
        total = mul_add(total, t * t, <floating>2.6294841328816716e-05)
        total = mul_add(total, t * t, <floating>-0.0019779013877192692)
        total = mul_add(total, t * t, <floating>-0.04156109802881243)
        total = mul_add(total, t * t, <floating>-0.6389675142347826)
        even = <floating>1.2105585243541503e-10
        even = mul_add(even, t * t, <floating>8.619239631073723e-09)
        even = mul_add(even, t * t, <floating>5.9084488196860884e-08)
        even = mul_add(even, t * t, <floating>-2.1288605065693367e-06)
        even = mul_add(even, t * t, <floating>-2.719637849567933e-05)
        even = mul_add(even, t * t, <floating>0.0002373170419778458)
        even = mul_add(even, t * t, <floating>0.010033825211350298)
        even = mul_add(even, t * t, <floating>0.15689274364082578)
        total = mul_add(even, t, total)
        return mul_add(total, t, <floating>-0.8496055099332482)
