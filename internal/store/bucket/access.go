package bucket

import "fmt"

// Source is a Secret or a ConfigMap, read through the API or from a mount. The zero Source is none.
type Source struct {
	// Name begins an error about the content.
	Name   string
	Lookup func(key string) []byte
}

// AccessFor returns the Options of a pod: its workload identity or else the keys, and the CA if there is one.
func AccessFor(workloadIdentity bool, keys, ca Source) (options Options, err error) {
	if workloadIdentity {
		if options.Credentials, err = WorkloadIdentity(); err != nil {
			return Options{}, err
		}
	} else if keys.Lookup != nil {
		if options.Credentials, err = KeysFrom(keys.Lookup); err != nil {
			return Options{}, fmt.Errorf("%s %w", keys.Name, err)
		}
	}
	if ca.Lookup != nil {
		if options.CA, err = CAFrom(ca.Lookup); err != nil {
			return Options{}, fmt.Errorf("%s %w", ca.Name, err)
		}
	}
	return options, nil
}
