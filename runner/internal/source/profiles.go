package source

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/evidence/pproffile"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
)

// profileBudget bounds a pprof profile, packed or unpacked. A parsed one takes about ten
// times its size in memory, and a busy kubelet's is 1 or 2 MiB.
var profileBudget = collect.Budget{Time: responseTime, Bytes: 16 << 20}

// snapshot is a pprof profile of one moment.
func snapshot(kind v1alpha2.Profile) collect.Source {
	return collect.Source{
		Name:     string(kind),
		Scope:    collect.Profiler,
		Phase:    collect.Before,
		Budget:   profileBudget,
		AskedFor: askedForBy(kind),
		Take: func(ctx context.Context, w *collect.Work) error {
			p, err := fetchProfile(ctx, w, daemon.Query{Path: pprofPath(kind)})
			if err != nil {
				return err
			}
			w.DoneReading()
			return p.save(w, kind)
		},
	}
}

// timedProfile is a pprof profile of the window.
func timedProfile(kind v1alpha2.Profile) collect.Source {
	return collect.Source{
		Name:     string(kind),
		Scope:    collect.Profiler,
		Phase:    collect.During,
		Budget:   profileBudget,
		AskedFor: askedForBy(kind),
		Take: func(ctx context.Context, w *collect.Work) error {
			_, err := takeSlices(ctx, w, kind, false)
			return err
		},
	}
}

func pprofPath(kind v1alpha2.Profile) string {
	if kind == v1alpha2.ProfileCPU {
		return "/debug/pprof/profile"
	}
	return "/debug/pprof/" + strings.ToLower(string(kind))
}

// fetched is a profile, and the bytes that it is saved as.
type fetched struct {
	*profile.Profile
	packed []byte
	taken  artifact.Interval
	// cutShort is why it was ended before its time, if it was.
	cutShort error
}

func (f fetched) save(w *collect.Work, kind v1alpha2.Profile) error {
	return w.Save(artifact.ProfileFile(w.Daemon.Name, string(kind)), f.packed, f.taken)
}

// takeSlices takes a timed profile. A daemon sends nothing until a profile ends, so
// a long one is taken in slices, and the file is brought up to date after each. If impatient,
// it hardly waits for a profiler that is busy at first. began reports whether any slice came.
func takeSlices(ctx context.Context, w *collect.Work, kind v1alpha2.Profile, impatient bool) (began bool, err error) {
	// Of the other kinds, Go's handler sends nothing when it is ended early.
	endsEarly := kind == v1alpha2.ProfileCPU && w.Daemon.CanEndEarly()
	lengths := sliceLengths(w.Duration.Duration, w.Timeouts.Slice)
	if !endsEarly {
		lengths = growingSliceLengths(w.Duration.Duration, w.Timeouts.Slice)
	}
	var sum fetched
	for _, length := range lengths {
		slice, err := fetchProfile(ctx, w, daemon.Query{Path: pprofPath(kind), Length: length, EndsEarly: endsEarly, Impatient: impatient && !began})
		if err != nil {
			return began, err
		}
		began = true
		if sum, err = sum.plus(slice); err != nil {
			return began, protocol.Faultf(v1alpha2.ReasonInvalidProfile, "a slice does not match the earlier ones: %w", err)
		}
		if err := cmp.Or(sum.save(w, kind), slice.cutShort); err != nil {
			return began, err
		}
	}
	return began, nil
}

func (f fetched) plus(slice fetched) (fetched, error) {
	if f.Profile == nil {
		return slice, nil
	}
	sum, err := profile.Merge([]*profile.Profile{f.Profile, slice.Profile})
	if err != nil {
		return fetched{}, err
	}
	var packed bytes.Buffer
	err = sum.Write(&packed)
	return fetched{Profile: sum, packed: packed.Bytes(), taken: artifact.Interval{From: f.taken.From, To: slice.taken.To}}, err
}

func fetchProfile(ctx context.Context, w *collect.Work, q daemon.Query) (fetched, error) {
	response, err := w.Ask(ctx, q)
	if err != nil {
		return fetched{}, err
	}
	packed, err := readAtMost(response, w.Budget.Bytes)
	response.Close()
	if err != nil {
		return fetched{}, err
	}
	taken := hostdir.Since(response.Asked)
	p, err := pproffile.Parse(packed, w.Budget.Bytes)
	if err != nil {
		return fetched{}, protocol.Faultf(v1alpha2.ReasonInvalidProfile, "%w, in a response that begins %.40q", err, packed)
	}
	return fetched{Profile: p, packed: packed, taken: taken, cutShort: response.CutShort(ctx)}, nil
}

func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, protocol.Faultf(v1alpha2.ReasonInvalidProfile, "it is over the limit of %s", hostdir.Size(limit))
	}
	return data, err
}
