// Package config gives the plugin the manifests that it checks an installation against.
package config

import "embed"

// RBAC holds the folder rbac.
//
//go:embed rbac/*.yaml
var RBAC embed.FS
