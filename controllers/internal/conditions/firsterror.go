package conditions

// KeepFirst keeps the first error of a row, until a nil ends the row, so that a condition which quotes it holds still.
func KeepFirst(kept *error, latest error) (changed bool) {
	if changed = (*kept == nil) != (latest == nil); changed {
		*kept = latest
	}
	return changed
}
