// Package watchnamespace reads the variable that limits the manager to some namespaces, so
// that the manager and doctor understand it alike.
package watchnamespace

import "strings"

// Variable is the variable's name.
const Variable = "WATCH_NAMESPACE"

// Split returns the namespaces in a value, which commas or spaces separate. None means all.
func Split(value string) []string { return strings.Fields(strings.ReplaceAll(value, ",", " ")) }
