package source

import (
	"context"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// clusterFacts are the node's conditions and Events. The runner has no right to read those, so they come with its assignment.
var clusterFacts = collect.Source{
	Name:     artifact.CensusCluster.Name,
	Scope:    collect.Assignment,
	Phase:    collect.AtOnce,
	AskedFor: askedForBy(v1alpha2.ProfileCensus),
	Take: func(_ context.Context, w *collect.Work) error {
		if w.Cluster == nil {
			return nil
		}
		now := time.Now()
		return saveCensus(w, artifact.CensusCluster, &census.Cluster{Header: census.Between(now, now), ClusterFacts: *w.Cluster})
	},
}
