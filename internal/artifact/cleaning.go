package artifact

// Cleaning is how the package redact takes names, addresses and secrets out of a kind of file.
type Cleaning string

// The ways to clean a file. A kind that states none is treated like [CannotVouch].
const (
	// CleanFields decodes JSON into its type, and rewrites each field by what it holds. A field that the type lacks is dropped.
	CleanFields Cleaning = "field by field"
	// CleanProfile rewrites a pprof profile's labels, comments and mapped files. Its functions stay.
	CleanProfile Cleaning = "as a profile"
	// CleanMetrics rewrites the labels of Prometheus's text format. The metrics' names and values stay.
	CleanMetrics Cleaning = "as metrics"
	// CleanDump keeps a goroutine dump's functions, and scrambles their arguments.
	CleanDump Cleaning = "as a goroutine dump"
	// CleanLog searches each line of text from a program whose wordings are known.
	CleanLog Cleaning = "line by line"
	// CannotVouch is for a file that may hold anything. It is left out unless it is asked for.
	CannotVouch Cleaning = "left out"
)
