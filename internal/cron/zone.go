package cron

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files, and neither has Windows.
)

// Zone returns the time zone with an IANA name. An empty name means UTC.
func Zone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	lower := strings.ToLower(name)
	if lower == "local" || lower == "localtime" {
		return nil, fmt.Errorf("%q depends on the machine that reads it; use an IANA name such as Europe/Berlin, or UTC", name)
	}
	capitalized := word.ReplaceAllStringFunc(lower, func(w string) string { return strings.ToUpper(w[:1]) + w[1:] })
	for _, spelling := range []string{name, capitalized, strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%q is not a known time zone; use an IANA name such as Europe/Berlin or America/New_York, or UTC", name)
}
