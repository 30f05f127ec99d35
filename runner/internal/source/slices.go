package source

import "time"

// sliceLengths cuts a duration that is over two slices long into even, whole seconds.
func sliceLengths(total, slice time.Duration) []time.Duration {
	if total <= 2*slice {
		return []time.Duration{total}
	}
	lengths := make([]time.Duration, (total+slice-1)/slice)
	for i := range lengths {
		lengths[i] = (total / time.Duration(len(lengths)-i)).Truncate(time.Second)
		total -= lengths[i]
	}
	return lengths
}

// growingSliceLengths is for a profile that loses its current slice when it is stopped. The
// first slices are short, so that a stop never costs more than has been kept, or than one of those.
func growingSliceLengths(total, longest time.Duration) (lengths []time.Duration) {
	const first = 10 * time.Second
	for elapsed := time.Duration(0); elapsed < total; elapsed += lengths[len(lengths)-1] {
		next := min(max(first, elapsed), longest)
		if rest := total - elapsed; rest < next+next/2 {
			next = rest
		}
		lengths = append(lengths, next)
	}
	return lengths
}
