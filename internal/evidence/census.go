package evidence

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// Census holds those of a census's files that can be used. The others are nil.
type Census struct {
	Pods        *census.Pods
	Processes   *census.Processes
	Tables      *census.Tables
	FileSystems *census.FileSystems
	Logs        *census.Logs
	Workloads   *census.Workloads
	Cluster     *census.Cluster

	// LogsFile is the path, within the run, of the file that Logs come from.
	LogsFile string
	// Booted is when the node booted, by the copy of the kernel's log. It is zero if that was not read.
	Booted time.Time
}

// ReadCensus reads a node's census. A file that is damaged, lacks some of what it should
// hold, or was asked for and is absent, gets a gap.
func ReadCensus(r *bundle.Reader) Census {
	noteAbsentCensus(r)
	c := Census{
		Pods:        readCensusFile[census.Pods](r, artifact.CensusPods),
		Processes:   readCensusFile[census.Processes](r, artifact.CensusProcesses),
		Tables:      readCensusFile[census.Tables](r, artifact.CensusTables),
		FileSystems: readCensusFile[census.FileSystems](r, artifact.CensusFileSystems),
		Workloads:   readCensusFile[census.Workloads](r, artifact.CensusWorkloads),
		Cluster:     readCensusFile[census.Cluster](r, artifact.CensusCluster),
	}
	c.readLogs(r)
	return c
}

// askedForCensus is false for a census that was only implied.
func askedForCensus(r *bundle.Reader) bool {
	return slices.Contains(r.Request.Profiles, string(v1alpha2.ProfileCensus))
}

// censusFile is a pointer to the type T of one of a census's files.
type censusFile[T any] interface {
	*T
	census.File
}

func readCensusFile[T any, F censusFile[T]](r *bundle.Reader, kind *artifact.Kind) F {
	file := F(new(T))
	if !r.Load(kind.Pattern, census.MaxFileSize, func(data []byte) error { return census.Read(data, file) }) {
		return nil
	}
	if lacks := file.Head().Incomplete; len(lacks) > 0 {
		const longest = 500
		r.Gaps = append(r.Gaps, bundle.Gap{Node: r.Name, File: r.Path(kind.Pattern), Reason: bundle.CutShort,
			Message: fmt.Sprintf("The %s is incomplete: %s.", kind.Name, excerpt.Of(words.SomeOf(lacks), longest))})
	}
	return file
}

// noteAbsentCensus names the files of a census that was asked for by name, and that the node lacks.
// The conditions and Events are not among them, as a runner at a shell has nobody to get those from.
func noteAbsentCensus(r *bundle.Reader) {
	if !askedForCensus(r) {
		return
	}
	var absent []string
	for _, kind := range artifact.Kinds {
		if kind.AskedBy == v1alpha2.ProfileCensus && kind != artifact.CensusCluster && !r.Has(kind.Pattern) && !borrowed(r, kind) {
			absent = append(absent, kind.Pattern)
		}
	}
	if len(absent) > 0 {
		r.Gaps = append(r.Gaps, bundle.Gap{Node: r.Name, Reason: bundle.NotCollected, Message: fmt.Sprintf("The census lacks %s.", strings.Join(absent, ", "))})
	}
}

// borrowed reports whether an early look has a file from the node's own folder.
func borrowed(r *bundle.Reader, kind *artifact.Kind) bool {
	return kind == artifact.CensusLogs && r.Unfinished != nil && r.Unfinished.Has(kind.Pattern)
}
