package tools

import (
	"context"
	"path"
	"path/filepath"
)

// module is a program that is built from its makers' Go module, outside our go.mod.
type module struct {
	pkg, version string
}

func (m module) id() string { return "go-" + path.Base(m.pkg) + "-" + m.version }

func (m module) install(ctx context.Context, dir, cache string) error {
	if err := require("go"); err != nil {
		return err
	}
	_, err := run(ctx, cache, "env", "GOBIN="+filepath.Join(dir, "bin"), "CGO_ENABLED=0", "go", "install", m.pkg+"@v"+m.version)
	return err
}
