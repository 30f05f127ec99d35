package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

// checkFetching says so before a Run is created, if its files could not be fetched.
//
// The files are all that run gives, so it refuses to load the nodes for nothing. It only warns
// where the obstacle may pass, and with --detach, as someone else may fetch them.
func (o *runOptions) checkFetching(ctx context.Context, p *plugin) error {
	if o.dryRun != "" {
		return nil
	}
	obstacle, err := o.foresee(ctx, p)
	switch {
	case obstacle == nil:
		return err
	case obstacle.Lasting && !o.detach:
		return errors.New("nothing was created, as you could not fetch the files: " + describeObstacle(obstacle) +
			"\nTo collect them all the same, for an administrator to fetch, add --detach.")
	}
	p.notef("%s", warningOf(obstacle))
	return nil
}

// warnOfFetching never holds a diagnosis back, which has the causes in the Run's status to go by.
func (o *diagnoseOptions) warnOfFetching(ctx context.Context, p *plugin) {
	// The only error is an interruption, which the next step meets too.
	if obstacle, _ := o.foresee(ctx, p); obstacle != nil {
		p.notef("%s\nWithout the files, you get only the causes that each node finds by itself: no evidence, findings or comparison.", warningOf(obstacle))
	}
}

func (o *collectOptions) foresee(ctx context.Context, p *plugin) (*retrieve.Obstacle, error) {
	cluster, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	retriever := o.store.newClient(p)
	defer retriever.Close()
	obstacle := retriever.Foresee(ctx, cluster, p.namespace())
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return obstacle, nil
}

func warningOf(obstacle *retrieve.Obstacle) string {
	will := "may"
	if obstacle.Lasting {
		will = "will"
	}
	return fmt.Sprintf("Warning: you %s not be able to fetch the files: %s", will, describeObstacle(obstacle))
}

// describeObstacle gives the remedy a line of its own, as the cause can be long.
func describeObstacle(obstacle *retrieve.Obstacle) string {
	if obstacle.Remedy == "" {
		return oneLine(obstacle.Cause)
	}
	return oneLine(obstacle.Cause) + "\n" + obstacle.Remedy
}
