// Package words writes lists as messages have them.
package words

import (
	"fmt"
	"strings"
)

// SomeOf lists the first five names, and says how many more there are.
func SomeOf(names []string) string {
	const most = 5
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
