// Layers fails if a package under internal, or one of its tests, imports a
// package that does not come before it.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// order has one line for each layer. A folder's subfolders stand where it does.
var order = strings.Fields(`
	testenv startup sample memo parallel schema clock rawjson columnar storage state privacy engine
	stream collect decode archive source wrangle sketch
	lake crew derive
	amend identity ingest rollup querylog query advisor explore anomaly audience attribution layout erase profile export doctor verify jobs probe transfer
	app demo server web cli`)

// listing has a line for each package: its path, what it imports, a bar, and what its tests import.
const listing = `{{.ImportPath}} {{join .Imports " "}} | {{join .TestImports " "}} {{join .XTestImports " "}}`

func main() {
	log.SetFlags(0)
	list := exec.Command("go", "list", "-f", listing, "tarn/internal/...")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		log.Fatal(err)
	}
	var all []string
	for line := range strings.Lines(string(out)) {
		all = append(all, problems(line)...)
	}
	if len(all) > 0 {
		log.Fatal(strings.Join(all, "\n"))
	}
}

func problems(line string) (found []string) {
	words := strings.Fields(line)
	pkg, inTests := words[0], false
	if rank(pkg) < 0 {
		return []string{pkg + " has no place in the order in scripts/layers"}
	}
	for _, imported := range words[1:] {
		switch {
		case imported == "|":
			inTests = true
		case forTests(imported) && !forTests(pkg) && !inTests:
			found = append(found, fmt.Sprintf("%s imports %s, which is for tests", pkg, imported))
		case strings.HasPrefix(imported, "tarn/") && (rank(imported) < 0 || rank(imported) > rank(pkg)):
			found = append(found, fmt.Sprintf("%s imports %s, which does not come before it", pkg, imported))
		}
	}
	return found
}

// forTests is true of testenv, the packages below it, and fixtures such as laketest.
func forTests(pkg string) bool {
	return strings.HasPrefix(pkg, "tarn/") && (strings.Contains(pkg, "/testenv") || strings.HasSuffix(pkg, "test"))
}

// rank is a package's place in the order, or -1.
func rank(pkg string) int {
	folder, _, _ := strings.Cut(strings.TrimPrefix(pkg, "tarn/internal/"), "/")
	return slices.Index(order, folder)
}
