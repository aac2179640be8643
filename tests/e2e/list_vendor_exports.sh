#!/bin/sh
# list_vendor_exports.sh FOLDER >tests/data/vendor-exports.txt
# Lists what NVIDIA's real libraries in FOLDER export to make or destroy something. They are too large for CI.
set -eu
for name in cublas cublasLt cudnn cufft curand cusolver cusparse nccl; do
    file=$1/lib$name.so
    soname=$(objdump -p "$file" | sed -n 's/ *SONAME *//p')
    nm -D --defined-only --without-symbol-versions "$file" |
        sed -En "s/.* ([TW] (cu|p?nccl)\w*(Create|Destroy|Init|Plan|Split|Shrink|Generate)\w*)$/$soname \1/p" |
        grep -Ev 'Desc|Info|Params'
done
