// Package nodetest makes up a node for the tests and the benchmark of the census: trees of cgroups
// and of pods' logs in plain folders, and namespaces in which real processes and mounts touch nothing else.
package nodetest
