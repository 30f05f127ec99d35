package runner

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// maxProfileSize bounds a pprof profile, packed or unpacked. A parsed one takes
// about ten times its size in memory, and a busy kubelet's is 1 or 2 MiB.
const maxProfileSize = 16 << 20

// takeFunc takes one kind of profile from a daemon and saves it.
type takeFunc func(*collector, context.Context, *target, v1alpha2.Profile) error

var (
	snapshots = map[v1alpha2.Profile]takeFunc{
		v1alpha2.ProfileHeap:      (*collector).takeSnapshot,
		v1alpha2.ProfileGoroutine: (*collector).takeSnapshot,
	}
	timedProfiles = map[v1alpha2.Profile]takeFunc{
		v1alpha2.ProfileCPU:    (*collector).takeSlices,
		v1alpha2.ProfileAllocs: (*collector).takeSlices,
		v1alpha2.ProfileBlock:  (*collector).takeSlices,
		v1alpha2.ProfileMutex:  (*collector).takeSlices,
		v1alpha2.ProfileTrace:  (*collector).takeTrace,
	}
)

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
}

func (c *collector) takeSnapshot(ctx context.Context, t *target, kind v1alpha2.Profile) error {
	p, err := c.fetchProfile(ctx, t, query{path: pprofPath(kind)})
	if err == nil {
		c.saving.Go(func() { c.tally.fail(t.daemon, string(kind), c.saveProfile(t, kind, p)) })
	}
	return err
}

// takeSlices takes a timed profile. A daemon sends nothing until a profile ends, so
// a long one is taken in slices, and the file is brought up to date after each.
func (c *collector) takeSlices(ctx context.Context, t *target, kind v1alpha2.Profile) error {
	// Of the other kinds, Go's handler sends nothing when it is ended early.
	endsEarly := kind == v1alpha2.ProfileCPU && t.endpoint.direct
	lengths := sliceLengths(c.Duration.Duration, c.patience.slice)
	if !endsEarly {
		lengths = growingSliceLengths(c.Duration.Duration, c.patience.slice)
	}
	var sum fetched
	for _, length := range lengths {
		slice, err := c.fetchProfile(ctx, t, query{path: pprofPath(kind), length: length, endsEarly: endsEarly})
		if err != nil {
			return err
		}
		if sum, err = sum.plus(slice); err != nil {
			return because(v1alpha2.ReasonInvalidProfile, "a slice does not match the earlier ones: %w", err)
		}
		if err := c.saveProfile(t, kind, sum); err != nil {
			return err
		}
		if ctx.Err() != nil && endedEarly(slice.taken, length) {
			return fmt.Errorf("%s: %w", t.endpoint.name, ctx.Err())
		}
	}
	return nil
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
	return fetched{sum, packed.Bytes(), artifact.Interval{From: f.taken.From, To: slice.taken.To}}, err
}

// sliceLengths cuts a duration that is over two slices long into even, whole seconds.
func sliceLengths(total, slice time.Duration) []time.Duration {
	if total <= 2*slice {
		return []time.Duration{total}
	}
	lengths := make([]time.Duration, (total+slice-1)/slice)
	for i := range lengths {
		lengths[i] = (total / time.Duration(len(lengths)-i)).Truncate(time.Second)
		total -= lengths[i]
	}
	return lengths
}

// growingSliceLengths is for a profile that loses its current slice when it is stopped. The
// first slices are short, so that a stop never costs more than has been kept, or than one of those.
func growingSliceLengths(total, longest time.Duration) (lengths []time.Duration) {
	const first = 10 * time.Second
	for elapsed := time.Duration(0); elapsed < total; elapsed += lengths[len(lengths)-1] {
		next := min(max(first, elapsed), longest)
		if rest := total - elapsed; rest < next+next/2 {
			next = rest
		}
		lengths = append(lengths, next)
	}
	return lengths
}

// endedEarly reports whether something that takes length came back sooner.
func endedEarly(taken artifact.Interval, length time.Duration) bool {
	return taken.To.Sub(taken.From) < length
}

func (c *collector) fetchProfile(ctx context.Context, t *target, q query) (fetched, error) {
	body, asked, err := c.request(ctx, t, q)
	if err != nil {
		return fetched{}, err
	}
	defer body.Close()
	packed, err := readAtMost(body, maxProfileSize)
	if err != nil {
		return fetched{}, err
	}
	taken := hostdir.Since(asked)
	p, err := parseProfile(packed)
	if err != nil {
		return fetched{}, because(v1alpha2.ReasonInvalidProfile, "%w, in a response that begins %.40q", err, packed)
	}
	return fetched{p, packed, taken}, nil
}

// parseProfile is profile.ParseData with a limit on what it unpacks, and no legacy text formats.
func parseProfile(packed []byte) (*profile.Profile, error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	data, err := readAtMost(unpacker, maxProfileSize)
	if err != nil {
		return nil, err
	}
	p, err := profile.ParseUncompressed(data)
	if err != nil {
		return nil, err
	}
	if len(p.SampleType) == 0 {
		return nil, errors.New("no sample types")
	}
	return p, p.CheckValid()
}

func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, because(v1alpha2.ReasonInvalidProfile, "it is over the limit of %s", hostdir.Size(limit))
	}
	return data, err
}

func (c *collector) saveProfile(t *target, kind v1alpha2.Profile, p fetched) error {
	name := artifact.ProfileFile(t.daemon, string(kind))
	if err := c.folder.WriteFile(name, p.packed, p.taken); err != nil {
		return storageError(err)
	}
	c.tally.count(name)
	return nil
}
