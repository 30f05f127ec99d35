package artifact

// Routine reports whether a file is one that a runner writes whatever was asked for,
// and so does not count in a manifest's Collected. The path is relative to a node's folder.
func Routine(path string) bool {
	switch path {
	case ManifestFile, LogFile, FactsFile(Before), FactsFile(After), MetricsFile(Before), MetricsFile(After):
		return true
	}
	return false
}
