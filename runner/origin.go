package runner

import (
	"crypto/sha256"
	"fmt"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// originOf tells the host directory how precious an assignment's folder is.
func originOf(a *protocol.Assignment) hostdir.Origin {
	trigger := a.Run.Trigger
	switch {
	case trigger.Name == "" && a.Run.Schedule == "":
		return hostdir.Origin{By: hostdir.Person}
	case trigger.Name == "":
		return hostdir.Origin{By: hostdir.Schedule}
	case a.Storage.S3 != nil || !isSickNode(a): // What awaits upload is never removed anyway.
		return hostdir.Origin{By: hostdir.Trigger}
	}
	// A reason quotes the Trigger's spec and no reading, so the same trouble gives the same one.
	sign := fmt.Appendf(nil, "%q", []string{a.Run.Namespace, trigger.Name, trigger.Node, trigger.Source, trigger.Reason})
	return hostdir.Origin{By: hostdir.Trigger, Sign: fmt.Sprintf("%.8x", sha256.Sum256(sign)), Forgeable: firedByEvents(a)}
}

// leavesRoom reports whether a run must leave part of the directory free while uploads are stuck. That part is for
// people, and for a node that is known to be sick by more than Events.
func leavesRoom(a *protocol.Assignment) bool {
	return a.Run.Schedule != "" || a.Run.Trigger.Name != "" && (!isSickNode(a) || firedByEvents(a))
}

// isSickNode reports whether a Trigger fired for the assignment's node. The other nodes of its Run are healthy peers.
func isSickNode(a *protocol.Assignment) bool {
	return a.Run.Trigger.Name != "" && a.Run.Trigger.Node == a.Node.Name
}

// firedByEvents reports whether a tenant could have forged what the Trigger saw.
func firedByEvents(a *protocol.Assignment) bool {
	return a.Run.Trigger.Source == string(v1alpha2.SourceEvent)
}
