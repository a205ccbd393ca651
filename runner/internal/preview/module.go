// Package preview rewrites a unit's code so that it can be planned before its upstreams' outputs are known.
//
// A pending output arrives as a placeholder string, and stays one wherever it is only copied or embedded. The plan then
// shows it by name, the text around it stays visible, and count and for_each work. The rewritten code detects
// placeholders at plan time, and so follows them through any locals, loops and modules:
//
//   - A function that would compute a wrong result from one returns a derived placeholder, which stands for any value.
//   - A data source, a provider configuration or a condition receives an unknown value instead of one.
//   - So does a resource argument for which the provider has rejected it in an earlier attempt.
//
// A static analysis limits the rewrite to the code that a placeholder may reach. No edit changes a line number.
package preview

import (
	"encoding/json"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terrace/internal/tfplan"
)

// Options describe an initialized root module and its inputs.
type Options struct {
	// Dir is the root module's directory, and DataDir the directory in which `init` installed its modules.
	Dir, DataDir string
	// Variables maps the name of each TF_VAR_ variable, without that prefix, to its value.
	Variables    map[string]string
	Placeholders []tfplan.Placeholder
}

// Module is a root module with all the modules that it calls.
type Module struct {
	generator

	fsys    fs.FS
	options Options
	files   map[string]*sourceFile
	// definitions are in source order. One name has several if a file overrides it.
	definitions []*definition
	// childDirs maps a module call to the directory of the module that it calls.
	childDirs map[symbol]string
	// isIncomplete means that a configuration file could not be analyzed, or a placeholder cannot be traced.
	isIncomplete bool

	// isDefined is the set of all symbols, isPending that of those that may contain a placeholder, and isUncertain that of
	// those that may also depend on a data source.
	isDefined, isPending, isUncertain map[symbol]bool
	usages                            map[symbol]usage
	inputs                            map[string]input

	// isRejected is the set of attributes at which a plan failed on a placeholder. isStrict extends it to all resource
	// arguments.
	isRejected map[*hclsyntax.Attribute]bool
	isStrict   bool
}

// symbol is a name in the module in dir, such as "var.id", "aws_vpc.main" or "output.id".
type symbol struct{ dir, name string }

// definition is the code that gives a symbol its value.
type definition struct {
	symbol

	file *sourceFile
	// block is the top-level block that contains attributes.
	block      *hclsyntax.Block
	attributes []attribute
	// scopeDir is the directory of file. It differs from dir for the argument of a module call.
	scopeDir string
}

// attribute is an attribute with the types of its enclosing blocks, outermost first.
type attribute struct {
	*hclsyntax.Attribute

	blockTypes []string
}

func newModule(fsys fs.FS, options Options) *Module {
	return &Module{
		generator: newGenerator(options.Placeholders), fsys: fsys, options: options, files: map[string]*sourceFile{},
		childDirs: map[symbol]string{}, isRejected: map[*hclsyntax.Attribute]bool{},
	}
}

// Load parses and analyzes the module that options describe. It ignores the files that it cannot parse.
func Load(fsys fs.FS, options Options) *Module {
	m := newModule(fsys, options)
	dirByKey := m.readModuleDirs()
	for key, dir := range dirByKey {
		if key != "" {
			separator := strings.LastIndex(key, ".")
			m.childDirs[symbol{dirByKey[key[:max(separator, 0)]], "module." + key[separator+1:]}] = dir
		}
	}
	for _, dir := range slices.Compact(slices.Sorted(maps.Values(dirByKey))) {
		m.loadDir(dir)
	}
	m.readInputs()
	m.analyze()
	return m
}

// readModuleDirs maps each module's key, such as "vpc.endpoints", to its directory. The root module's key is "".
func (m *Module) readModuleDirs() map[string]string {
	var manifest struct {
		Modules []struct {
			Key string `json:"Key"`
			Dir string `json:"Dir"`
		} `json:"Modules"`
	}
	if content, ok := readFile(m.fsys, path.Join(m.options.DataDir, "modules", "modules.json")); ok {
		m.isIncomplete = json.Unmarshal(content, &manifest) != nil
	}
	dirByKey := map[string]string{"": m.options.Dir}
	for _, module := range manifest.Modules {
		dirByKey[module.Key] = path.Join(m.options.Dir, module.Dir)
	}
	return dirByKey
}

func (m *Module) loadDir(dir string) {
	entries, err := fs.ReadDir(m.fsys, dir)
	m.isIncomplete = m.isIncomplete || err != nil
	for _, entry := range entries {
		if extension := path.Ext(strings.TrimSuffix(entry.Name(), ".json")); extension != ".tf" && extension != ".tofu" {
			continue
		}
		file := &sourceFile{name: path.Join(dir, entry.Name())}
		var body *hclsyntax.Body
		var ok bool
		if file.content, ok = readFile(m.fsys, file.name); ok {
			body, ok = file.parseBody()
		}
		if !ok {
			m.isIncomplete = true
			continue
		}
		m.files[file.name] = file
		for _, block := range body.Blocks {
			m.addBlock(file, block)
		}
	}
}

func (m *Module) addBlock(file *sourceFile, block *hclsyntax.Block) {
	dir, attributes := path.Dir(file.name), listAttributes(block.Body, nil)
	define := func(target symbol, attributes ...attribute) {
		m.definitions = append(m.definitions, &definition{symbol: target, file: file, block: block, attributes: attributes, scopeDir: dir})
	}
	name := strings.Join(slices.Concat([]string{block.Type}, block.Labels), ".")
	switch block.Type {
	case "terraform", "moved", "removed":
	case "locals":
		for _, local := range attributes {
			define(symbol{dir, "local." + local.Name}, local)
		}
	case "module":
		childDir, isInstalled := m.childDirs[symbol{dir, name}]
		var metaArguments []attribute
		for _, argument := range attributes {
			if isInstalled && !argument.isMetaArgument() && argument.Name != "source" && argument.Name != "version" {
				define(symbol{childDir, "var." + argument.Name}, argument)
			} else {
				metaArguments = append(metaArguments, argument)
			}
		}
		define(symbol{dir, name}, metaArguments...)
	case "resource":
		define(symbol{dir, strings.Join(block.Labels, ".")}, attributes...)
	case "variable":
		define(symbol{dir, "var." + strings.Join(block.Labels, ".")}, attributes...)
	default:
		define(symbol{dir, name}, attributes...)
	}
}

// listAttributes returns the attributes of body and of its nested blocks.
func listAttributes(body *hclsyntax.Body, blockTypes []string) []attribute {
	var attributes []attribute
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		attributes = append(attributes, attribute{body.Attributes[name], blockTypes})
	}
	for _, block := range body.Blocks {
		attributes = append(attributes, listAttributes(block.Body, append(slices.Clip(blockTypes), block.Type))...)
	}
	return attributes
}

func (a attribute) isIn(blockTypes ...string) bool {
	return len(a.blockTypes) > 0 && slices.Contains(blockTypes, a.blockTypes[len(a.blockTypes)-1])
}

// isMetaArgument reports whether OpenTofu or Terraform interprets a itself, rather than a provider or a module.
func (a attribute) isMetaArgument() bool {
	if len(a.blockTypes) == 0 {
		return slices.Contains([]string{"count", "for_each", "depends_on", "provider", "providers"}, a.Name)
	}
	return a.isIn("dynamic") || slices.Contains([]string{"lifecycle", "provisioner", "connection"}, a.blockTypes[0])
}

func (a attribute) isCondition() bool {
	return a.Name == "condition" && a.isIn("validation", "precondition", "postcondition", "assert")
}

// isDocumentSource reports whether d is a data source that only formats its arguments as a document.
func (d *definition) isDocumentSource() bool {
	if d.block.Type != "data" || len(d.block.Labels) == 0 {
		return false
	}
	sourceType := d.block.Labels[0]
	return strings.HasSuffix(sourceType, "_policy_document") || sourceType == "google_iam_policy" || sourceType == "template_file"
}
