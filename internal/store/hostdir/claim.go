package hostdir

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// claimsDir holds one record per folder. It is beside the runs, so that their
// tree is the same here as in a bucket. No namespace can have this name.
const claimsDir = ".claims"

// claim is the record of a folder that this package made. Its runner holds a lock
// on the record's file for as long as it lives.
type claim struct {
	Folder string `json:"folder"`
	// Size is what the folder takes. While its runner lives, and after a crash, it
	// is what the runner had set aside, which is never less.
	Size int64 `json:"size"`
	// Written is when the runner last recorded Size.
	Written time.Time `json:"written"`
	// Pending means that the folder has yet to be uploaded, and so must stay.
	Pending bool `json:"pending,omitempty"`
	// MoreInBucket means that the bucket got files, or a manifest, that the disk had refused.
	// Another upload would overwrite the bucket's manifest with one that lists fewer files.
	MoreInBucket bool `json:"moreInBucket,omitempty"`
	Origin
	// First means that no folder with the same Sign had been made for a while.
	First bool `json:"first,omitempty"`
}

func claimFile(folder string) string {
	sum := sha256.Sum256([]byte(folder))
	return path.Join(claimsDir, fmt.Sprintf("%x.json", sum[:16]))
}

// save overwrites the record in place, since a rename would part it from its
// lock. It never shrinks, so it is valid at every instant, and needs no new block.
func (c claim) save(file *os.File) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if _, err := file.WriteAt(fmt.Appendf(nil, "%-1023s\n", data), 0); err != nil {
		return err
	}
	return file.Sync()
}

// claims returns the records, oldest first. It passes over files that are not records.
func (d *Dir) claims() ([]claim, error) {
	entries, err := fs.ReadDir(d.root.FS(), claimsDir)
	if err != nil {
		return nil, err
	}
	claims := make([]claim, 0, len(entries))
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		switch c, err := d.readClaim(path.Join(claimsDir, entry.Name())); {
		case err == nil:
			claims = append(claims, c)
		case !errors.Is(err, errNotClaim):
			return nil, err
		}
	}
	slices.SortFunc(claims, func(a, b claim) int { return a.Written.Compare(b.Written) })
	return claims, nil
}

var errNotClaim = errors.New("not a folder's record")

func (d *Dir) readClaim(name string) (c claim, err error) {
	data, err := d.root.ReadFile(name)
	if err == nil && (json.Unmarshal(data, &c) != nil || claimFile(c.Folder) != name || artifact.CheckPath(c.Folder) != nil) {
		err = errNotClaim
	}
	return c, err
}

// inUse reports whether a folder's runner is alive.
func (d *Dir) inUse(folder string) bool {
	file, err := d.root.Open(claimFile(folder))
	if err != nil {
		return false
	}
	defer file.Close()
	return lockedByOther(file)
}

// gone reports whether someone removed a folder, or put a link in its way.
func (d *Dir) gone(folder string) bool {
	err := d.checkDirs(folder)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotDir)
}

// remove deletes a folder, the parents that this leaves empty, and last its record.
func (d *Dir) remove(c claim) error {
	if !d.gone(c.Folder) {
		if err := d.root.RemoveAll(c.Folder); err != nil {
			return err
		}
		for parent := path.Dir(c.Folder); parent != "." && d.root.Remove(parent) == nil; {
			parent = path.Dir(parent)
		}
	}
	return d.root.Remove(claimFile(c.Folder))
}
