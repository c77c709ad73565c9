package project

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/internal/store"
)

// An Upload is a checked definition from disk, for a service elsewhere.
type Upload struct {
	*catalog.Entry
	Label string // its file
	Path  string // the file or folder, of those that were given, where it was found
}

// ToSend is the upload as a deployment has it.
func (u Upload) ToSend() (catalog.Upload, error) {
	sent := catalog.Upload{Kind: u.Kind, Name: u.Name.Name, File: strings.ToValidUTF8(u.Label, "\uFFFD"), Text: string(textfile.Decode(u.Source)), Files: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(u.Files)) {
		if sent.Files[name] = string(textfile.Decode(u.Files[name])); !utf8.ValidString(sent.Files[name]) {
			return sent, fmt.Errorf("%s: its file %s is not UTF-8 text; save it as UTF-8", u.Label, name)
		}
	}
	return sent, nil
}

// ScopeOf names the project that a folder is the whole of. A folder such as shop/rules has all the rules of the project shop.
func ScopeOf(path string) (_ catalog.Scope, isFolder bool) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return catalog.Scope{}, false
	}
	path, _ = filepath.Abs(path) // Stat has found the working folder
	nameOf := func(folder string) string {
		return strings.TrimSpace(strings.ToValidUTF8(filepath.Base(folder), "\uFFFD"))
	}
	hasFolder := func(kind *catalog.Kind) bool {
		info, err := os.Stat(filepath.Join(path, kind.Folder))
		return kind.Folder != "" && err == nil && info.IsDir()
	}
	for _, kind := range catalog.Kinds {
		if strings.EqualFold(nameOf(path), kind.Folder) && !slices.ContainsFunc(catalog.Kinds, hasFolder) {
			return catalog.Scope{Project: nameOf(filepath.Dir(path)), Kind: kind.Name}, true
		}
	}
	return catalog.Scope{Project: nameOf(path)}, true
}

// Uploads reads files and folders, and returns their definitions.
// What only the service can know is left unchecked.
func Uploads(paths []string, owner string, l limits.Limits) ([]Upload, error) {
	var uploads []Upload
	var problems diag.Problems
	byName := map[store.Name]Upload{}
	folders, c := listings{}, catalog.New(catalog.Config{Limits: l})
	for _, path := range paths {
		project, err := readPath(path, folders, l)
		if err != nil {
			return nil, err
		}
		problems = append(problems, project.Problems...)
		for _, draft := range project.Drafts {
			entry, err := compileUpload(c, draft, owner)
			if err != nil {
				problems = append(problems, diag.Of(err, diag.Position{File: draft.Label})...)
			} else if other, taken := byName[entry.Name]; !taken {
				byName[entry.Name] = Upload{entry, draft.Label, path}
				uploads = append(uploads, byName[entry.Name])
			} else if other.Label != draft.Label {
				problems.Addf(diag.Position{File: draft.Label, Line: 1, Column: 1}, "the %s %q is already defined in %s", entry.Kind, entry.Name.Name, other.Label)
			}
		}
	}
	for _, upload := range uploads {
		if rule, ok := upload.Spec.(*catalog.Rule); ok && rule.Run != nil && rule.Enabled {
			if workflow := byName[store.Name{Kind: catalog.KindWorkflow, Owner: rule.Run.Owner, Name: rule.Run.Workflow}]; workflow.Entry != nil {
				problems = append(problems, rule.Misfits(workflow.Spec.(*catalog.Workflow))...)
			}
		}
	}
	return uploads, problems.Err()
}

// compileUpload also takes a workflow with its files in one, as `pollen get` prints it.
func compileUpload(c *catalog.Catalog, draft catalog.Draft, owner string) (_ *catalog.Entry, err error) {
	if draft.Kind == catalog.KindWorkflow {
		if draft, err = c.WorkflowDraft(draft); err != nil {
			return nil, err
		}
	}
	return c.Compile(draft, owner)
}

// readPath reads a project, a folder of loose definitions, or one definition.
func readPath(path string, folders listings, l limits.Limits) (*Project, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return readLone(filepath.Clean(path), info.Size(), folders, l)
	}
	project, err := Read(path, l)
	if errors.Is(err, errNotProject) {
		project, err = readLoose(path, l), nil
	}
	if err == nil && len(project.Drafts)+len(project.Problems) == 0 {
		err = errEmpty(path)
	}
	return project, err
}

func readLone(path string, size int64, folders listings, l limits.Limits) (*Project, error) {
	if limit := l.DefinitionBytes; size > int64(limit) {
		return nil, fmt.Errorf("%s has %d bytes, over the definition limit of %d", path, size, limit)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	project, name := newProject(filepath.Dir(path)), filepath.Base(path)
	draft := project.draft(cmp.Or(kindOf(path, source, l), catalog.KindWorkflow), name, source)
	if draft.Kind == catalog.KindWorkflow {
		files := readMentioned(project.Folder, folders.of(project.Folder), name, source, l.DefinitionBytes)
		draft.Files = project.newFileSet(files, l).filesOf(name)
	}
	project.Drafts = []catalog.Draft{draft}
	return project, nil
}

// listings has the names in each folder that has been listed, since a shell's * gives many files of one folder.
type listings map[string]vocabulary

func (l listings) of(folder string) vocabulary {
	if l[folder] == nil {
		l[folder] = vocabulary{}
		entries, _ := os.ReadDir(folder) // the flow's own check names what is missing
		for _, entry := range entries {
			l[folder].add(entry.Name())
		}
	}
	return l[folder]
}

// readMentioned reads the files and folders whose names are in a file's text, or in
// theirs. The rest may be a whole home folder.
func readMentioned(folder string, names vocabulary, name string, source []byte, maxBytes int) map[string][]byte {
	files := map[string][]byte{name: source}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return files // the flow's own check names what is missing
	}
	defer root.Close()
	near, read := newProject(folder), map[string]bool{name: true}
	for texts := [][]byte{source}; len(texts) > 0; texts = texts[1:] {
		found := map[string][]byte{}
		for mentioned := range names.in(texts[0]) {
			if !read[mentioned] {
				read[mentioned] = true
				near.readEntry(root, mentioned, maxBytes, found)
			}
		}
		maps.Copy(files, found)
		texts = slices.AppendSeq(texts, maps.Values(found))
	}
	return files
}
