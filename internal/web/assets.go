package web

import (
	"fmt"
	"io/fs"
	"net/http"
	"path"

	"github.com/cespare/xxhash/v2"
)

// assets are the files of static/, all of which every page loads.
type assets struct {
	// Version changes with any of them, so browsers may keep them for good.
	Version         string
	Styles, Scripts []string
}

func listAssets() *assets {
	a, hash := &assets{}, xxhash.New()
	// The frame's styles come first, so that a page's own win.
	frame, _ := fs.Glob(files, "static/frame/*")
	pages, _ := fs.Glob(files, "static/*.*")
	for _, name := range append(frame, pages...) {
		content, _ := fs.ReadFile(files, name)
		_, _ = hash.Write(content)
		switch name = name[len("static/"):]; path.Ext(name) {
		case ".css":
			a.Styles = append(a.Styles, name)
		case ".js":
			a.Scripts = append(a.Scripts, name)
		}
	}
	a.Version = fmt.Sprintf("%08x", hash.Sum64()>>32)
	return a
}

var staticTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	content, err := fs.ReadFile(files, "static/"+r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if r.PathValue("version") == staticAssets().Version { // else a node of another release made the page
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", staticTypes[path.Ext(r.PathValue("name"))])
	_, _ = w.Write(content)
}
