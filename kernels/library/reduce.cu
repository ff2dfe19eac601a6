// The kernels of `sum`, `min`, `max`, `cumsum` and `histogram` with NumPy's rules. src/backend/gpu/axis/reduce.rs launches
// them.
#include "arrays/folds.cuh"
#include "arrays/histogram.cuh"

KERNEL(reduce_integers, arrays::FOLD_THREADS, 4)(arrays::FoldLaunch launch) { arrays::reduce<arrays::WrappingSum>(launch); }
KERNEL(reduce_f32, arrays::FOLD_THREADS, 4)(arrays::FoldLaunch launch) { arrays::reduce<arrays::DoubleSum>(launch); }
KERNEL(reduce_f64, arrays::FOLD_THREADS, 4)(arrays::FoldLaunch launch) { arrays::reduce<arrays::CompensatedSum>(launch); }
KERNEL(reduce_ranks, arrays::FOLD_THREADS, 4)(arrays::FoldLaunch launch) { arrays::reduce<arrays::HighestRank, true>(launch); }
KERNEL(scan_integers, arrays::FOLD_THREADS, 3)(arrays::FoldLaunch launch) { arrays::scan<arrays::WrappingSum>(launch); }
KERNEL(scan_f32, arrays::FOLD_THREADS, 3)(arrays::FoldLaunch launch) { arrays::scan<arrays::DoubleSum>(launch); }
KERNEL(scan_f64, arrays::FOLD_THREADS, 3)(arrays::FoldLaunch launch) { arrays::scan<arrays::CompensatedSum>(launch); }
KERNEL(count_bins, arrays::HISTOGRAM_THREADS, 4)(arrays::HistogramLaunch launch) { arrays::count_bins(launch); }
