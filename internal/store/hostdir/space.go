package hostdir

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// ErrFull means that a write would pass a limit. See also IsFull.
var ErrFull = errors.New("no room")

// IsFull reports whether err comes from a limit or from a full disk.
func IsFull(err error) bool {
	return errors.Is(err, ErrFull) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

const (
	// evictionPercent is the free space below which a kubelet, by default, starts
	// to evict pods (imagefs.available; nodefs.available is lower).
	evictionPercent = 15
	// smallRun is what a run may take even below that, since a filling disk is a
	// good reason to look at a node.
	smallRun = 32 << 20
	// closingRoom is kept for the log and the manifest, which tell why room ran out.
	closingRoom = 64 << 10
	// manifestReserve is the part of that which is really taken from the disk. It lists about 100 files.
	manifestReserve = 32 << 10
)

// diskRoom returns how much of its disk one folder may take.
func diskRoom(free, total int64) int64 {
	return max(min(free/2, smallRun), free-total/100*evictionPercent)
}

// makeRoom removes other folders, in the order of givingWay, until the folder can grow to need
// bytes. It returns how far the folder may grow before it must ask again. The
// caller holds the directory's lock.
func (d *Dir) makeRoom(folder string, need int64) (int64, error) {
	if d.limits.KeepOthers {
		return min(need+d.step(), d.limits.MaxSize), nil
	}
	others, err := d.expire(folder)
	if err != nil {
		return 0, err
	}
	var used, pending int64
	for _, c := range others {
		if used += c.Size; c.Pending && !d.inUse(c.Folder) {
			pending += c.Size
		}
	}
	ceiling := cmp.Or(d.limits.MaxPending, d.limits.MaxSize)
	if pending > 0 && pending+need > ceiling {
		return 0, fmt.Errorf("%w: %s of the %s that this run may count on waits to be uploaded, and is never pruned; mend the bucket first",
			ErrFull, Size(pending), Size(ceiling))
	}

	want := need + d.step()
	var victims []claim
	choose := func(candidates []claim, room int64) {
		for _, c := range candidates {
			if used+room > d.limits.MaxSize && !c.Pending && !d.inUse(c.Folder) {
				victims, used = append(victims, c), used-c.Size
			}
		}
	}
	spare, precious := givingWay(d.limits.Origin.By, others, d.limits.MaxSize, time.Now())
	choose(spare, want)
	choose(precious, need)
	// Nothing is removed for a write that cannot succeed anyway.
	if used+need > d.limits.MaxSize {
		holders := "runs in progress or awaiting upload"
		if len(spare)+len(precious) < len(others) {
			holders = "the first runs of Triggers, and " + holders + ","
		}
		return 0, fmt.Errorf("%w: %s hold %s of the %s of maxSize", ErrFull, holders, Size(used), Size(d.limits.MaxSize))
	}
	for _, c := range victims {
		if err := d.remove(c); err != nil {
			return 0, err
		}
	}
	return min(want, d.limits.MaxSize-used), nil
}

// step is how much is set aside beyond the need, so that most writes take no lock.
func (d *Dir) step() int64 { return min(d.limits.MaxSize/32, 16<<20) }

// expire removes the folders past MaxAge, and returns the rest but for keep.
func (d *Dir) expire(keep string) ([]claim, error) {
	claims, err := d.claims()
	if err != nil {
		return nil, err
	}
	var rest []claim
	for _, c := range claims {
		if c.Folder == keep {
			continue
		}
		stale := !c.Pending && time.Since(c.Written) > d.limits.MaxAge || d.gone(c.Folder)
		if !stale || d.inUse(c.Folder) {
			rest = append(rest, c)
		} else if err := d.remove(c); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// Size is a number of bytes that prints for people.
type Size int64

func (s Size) String() string { return humanize.IBytes(uint64(max(s, 0))) }
