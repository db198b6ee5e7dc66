//! Stand-ins for the C and C++ libraries' headers, which NVRTC lacks.

use std::sync::LazyLock;

/// nvcc includes much of the C library unasked, and kernels rely on that.
pub(super) const IMPLIED: &str = "#include <c_library.cuh>\n";

const C_LIBRARY: &str = include_str!("../../kernels/c_library.cuh");
const C: &str = "assert.h float.h inttypes.h limits.h math.h stdbool.h stddef.h stdint.h stdio.h \
    stdlib.h string.h time.h unistd.h sys/time.h sys/types.h";
/// libcu++ has these for the device, in `cuda::std`.
const ON_DEVICE: &str = "array cassert cfloat climits cstddef cstdint cstdlib limits tuple \
    type_traits utility";
/// Device code can use next to nothing of these, and many files include them all the same.
const ON_HOST: &str = "algorithm chrono cstdio cstring ctime cuda.h fstream functional iomanip \
    iostream map memory numeric random sstream stdexcept string vector";

/// Built into NVRTC. libcu++'s own would clash with those after `using namespace std`.
const IN_CMATH: &str = "abs acos asin atan atan2 cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 \
    fabs floor fma fmax fmin fmod hypot isfinite isinf isnan log log10 log1p log2 pow rint round \
    signbit sin sinh sqrt tan tanh trunc";

/// Each one's name and text.
pub(super) static ALL: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let in_std = |header: &str| {
        format!(
            "{IMPLIED}#include <cuda/std/{header}>\nnamespace std {{ using namespace cuda::std; }}\n"
        )
    };
    let from_c = |names: &str| {
        let names = names.replace(' ', ", ::");
        format!("{IMPLIED}namespace std {{ using ::{names}; }}\n")
    };
    let mut all = vec![("c_library.cuh", C_LIBRARY.to_owned())];
    all.extend(C.split(' ').map(|name| (name, IMPLIED.to_owned())));
    all.extend(ON_DEVICE.split(' ').map(|name| (name, in_std(name))));
    all.extend(ON_HOST.split(' ').map(|name| (name, from_c("size_t"))));
    all.push(("cmath", from_c(IN_CMATH)));
    all
});
