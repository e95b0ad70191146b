package web

import (
	"embed"
	"sync"
)

//go:embed templates/*.html static
var files embed.FS

// Both wait for the first request, so that other commands start no later.
var (
	staticAssets = sync.OnceValue(listAssets)
	templateSets = sync.OnceValue(listTemplates)
)
