package source

import (
	"bytes"
	"fmt"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// impliedShare is the part of a folder's room, one in so many, that each file of an implied source may take.
const impliedShare = 32

func censusImplied(c *v1alpha2.Collection) bool { return c.CensusImplied }

// checkRoomIfImplied leaves the room to the profiles that were asked for, which are written at about the same time.
func checkRoomIfImplied(w *collect.Work, size int) error {
	if most := w.Folder.Room() / impliedShare; w.Implied() && int64(size) > most {
		return fmt.Errorf("it is over the %s that the host directory can spare", hostdir.Size(most))
	}
	return nil
}

// saveCensus writes one file of a census.
func saveCensus(w *collect.Work, kind *artifact.Kind, file census.File) error {
	var content bytes.Buffer
	if err := census.Write(&content, file); err != nil {
		return err
	}
	if content.Len() > census.MaxFileSize {
		return protocol.Faultf(v1alpha2.ReasonEvidenceIncomplete, "it is over the limit of %s", hostdir.Size(census.MaxFileSize))
	}
	if err := checkRoomIfImplied(w, content.Len()); err != nil {
		return err
	}
	name, header := kind.Path(artifact.Key{}), file.Head()
	for _, lack := range header.Incomplete {
		w.Log.Warn("Incomplete", "file", name, "because", lack)
	}
	if err := w.Save(name, content.Bytes(), artifact.Interval{From: header.From, To: header.To}); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
