package expr

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"terrace/internal/git"
	"terrace/planner/internal/treefs"
)

// IsFileFunction reports whether name is a file-reading function common to Terragrunt and OpenTofu.
func IsFileFunction(name string) bool {
	return strings.HasPrefix(name, "file") || name == "templatefile"
}

func (s *Scope) findCommonFunction(name string) Func {
	switch name {
	case "file":
		return s.NewFileFunc(s.BaseDir, func(text string) (cty.Value, error) { return cty.StringVal(text), nil })
	case "filebase64":
		return s.NewFileFunc(s.BaseDir, func(text string) (cty.Value, error) {
			return cty.StringVal(base64.StdEncoding.EncodeToString([]byte(text))), nil
		})
	case "filemd5", "filesha1", "filesha256", "filesha512", "filebase64sha256", "filebase64sha512":
		return s.NewFileFunc(s.BaseDir, func(text string) (cty.Value, error) {
			return cty.StringVal(getHashFunctions()[strings.TrimPrefix(name, "file")](text)), nil
		})
	case "fileexists":
		return s.evalFileExists
	case "fileset":
		return s.evalFileSet
	case "templatefile":
		return s.evalTemplateFile
	case "abspath":
		return s.evalAbsPath
	case "jsondecode", "yamldecode":
		return s.newDecodeFunc(name)
	case "try":
		return evalTry
	case "can":
		return evalCan
	case "timestamp", "plantimestamp", "uuid", "bcrypt", "rsadecrypt", "base64gzip", "textencodebase64", "textdecodebase64", "defaults",
		"base64gzip_compat", "base64gunzip", "cidrcontains", "ephemeralasnull", "issensitive", "urldecode":
		return EvalUnknown
	case "assumeequal", "assumenotnull", "assumestringprefix", "assumelistlength", "assumelistlengthmin", "assumelistlengthmax",
		"assumemaplength", "assumemaplengthmin", "assumemaplengthmax", "assumesetlength", "assumesetlengthmin", "assumesetlengthmax":
		return returnFirstArgument
	default:
		return nil
	}
}

// returnFirstArgument implements the functions that only assert something about their first argument.
func returnFirstArgument(args []Arg) (cty.Value, error) {
	values, err := EvalArgs(args, 1)
	if err != nil {
		return cty.NilVal, err
	}
	return values[0], nil
}

// Open records a read of the file that texts refers to. The file was found only if the node's status is [treefs.File].
// Any other status with a nil error means that its content is unknown.
func (s *Scope) Open(baseDir string, texts StringSet) (treefs.Node, error) {
	s.RecordFiles(treefs.Content, baseDir, texts)
	if !texts.IsKnown {
		return treefs.Node{}, nil
	}
	if len(texts.Values) != 1 {
		return treefs.Node{}, errNotAPath
	}
	target := s.ResolvePath(baseDir, texts.Values[0])
	// A path from the operator's environment may legitimately refer to a file on the server.
	if isHomePath(texts.Values[0]) || target.IsOutside && texts.FromEnv {
		return treefs.Node{}, nil
	}
	switch node := s.View.Stat(target.Path); node.Status {
	case treefs.Outside:
		return treefs.Node{}, s.NewEscapeError(texts.Values[0])
	case treefs.Missing:
		evalErr := NotFoundErrorf("%s does not exist", target.Path)
		evalErr.mayBeGenerated = true
		return treefs.Node{}, evalErr
	case treefs.Directory:
		return treefs.Node{}, Errorf("%s is a directory, not a file", target.Path)
	default:
		return node, nil
	}
}

var errNotAPath = errors.New("the path is not a string")

// NewEscapeError returns the error for the path text, which is outside the repository.
func (c *EvalContext) NewEscapeError(text string) *EvalError {
	return Errorf("the path %s leaves the repository", strings.TrimPrefix(text, c.Root+"/"))
}

// NewFileFunc returns a function that reads a file relative to baseDir and converts its content with decode.
func (s *Scope) NewFileFunc(baseDir string, decode func(text string) (cty.Value, error)) Func {
	return func(args []Arg) (cty.Value, error) {
		texts, err := s.ResolveArgStrings(args)
		if err != nil {
			return cty.NilVal, err
		}
		node, err := s.Open(baseDir, texts)
		if node.Status != treefs.File {
			return cty.UnknownVal(cty.String), err
		}
		if text, err := s.View.ReadText(node.Entry); err == nil {
			return decode(text)
		}
		return cty.UnknownVal(cty.String), nil // The file is too large to load, but the read is recorded.
	}
}

func (s *Scope) evalFileExists(args []Arg) (cty.Value, error) {
	texts, err := s.ResolveArgStrings(args)
	if err != nil {
		return cty.NilVal, err
	}
	s.RecordFiles(treefs.Existence, s.BaseDir, texts)
	if texts.IsKnown && len(texts.Values) == 1 && !isHomePath(texts.Values[0]) {
		target := s.ResolvePath(s.BaseDir, texts.Values[0])
		switch s.View.Stat(target.Path).Status {
		case treefs.File:
			return cty.True, nil
		case treefs.Missing:
			return cty.False, nil
		case treefs.Directory:
			return cty.NilVal, fmt.Errorf("%s is a directory, not a file", target.Path)
		default:
		}
	}
	return cty.UnknownVal(cty.Bool), nil
}

func (s *Scope) evalFileSet(args []Arg) (cty.Value, error) {
	dirs, dirErr := s.ResolveArgStrings(args)
	patterns, patternErr := s.ResolveArgStrings(args[min(len(args), 1):])
	if err := errors.Join(dirErr, patternErr); err != nil {
		return cty.NilVal, err
	}
	var read treefs.Read
	for _, dir := range dirs.Values {
		for _, pattern := range patterns.Values {
			read = s.RecordGlob(s.BaseDir, cmp.Or(dir, ".")+"/"+pattern, dirs.Range)
		}
	}
	unknownSet := cty.UnknownVal(cty.Set(cty.String))
	if !dirs.IsKnown || !patterns.IsKnown || read.Path == "" {
		return unknownSet, nil
	}
	names, isComplete := s.ListMatchingFiles(read)
	if !isComplete {
		return unknownSet, nil
	} else if len(names) == 0 {
		return cty.SetValEmpty(cty.String), nil
	}
	dir := s.ResolvePath(s.BaseDir, dirs.Values[0]).Path
	values := make([]cty.Value, len(names))
	for i, name := range names {
		values[i] = cty.StringVal(MakeRelative(dir, name))
	}
	return cty.SetVal(values), nil
}

// ListMatchingFiles returns the files that read matches. isComplete is false if the pattern enters a submodule or the
// run exceeds a limit.
func (s *Scope) ListMatchingFiles(read treefs.Read) (names []string, isComplete bool) {
	matches := s.View.FindMatches(read)
	for _, match := range matches {
		if match.Mode == git.ModeSubmodule {
			return nil, false
		} else if match.IsFile() {
			names = append(names, match.Name)
		}
	}
	return names, s.ConsumeSteps(len(matches))
}

// MakeRelative returns the path to relative to the directory from. Both are relative to the repository root.
func MakeRelative(from, to string) string {
	var parentPrefix strings.Builder
	for ; !treefs.IsWithin(to, from); from = treefs.Dir(from) {
		parentPrefix.WriteString("../")
	}
	if from != "." {
		to = "." + to[len(from):]
	}
	return path.Clean(parentPrefix.String() + to)
}

func (s *Scope) evalAbsPath(args []Arg) (cty.Value, error) {
	values, err := EvalArgs(args, 1)
	if err != nil {
		return cty.NilVal, err
	}
	text, known := AsString(values[0])
	if !known {
		return values[0], nil
	}
	if !path.IsAbs(text) && s.IgnoreErrors { // In a module, the working directory is BaseDir.
		text = s.MakeAbsolute(s.BaseDir) + "/" + text
	} else if !path.IsAbs(text) {
		s.Trace.IsUnitSpecific = true
		text = s.MakeAbsolute(s.Workdir) + "/" + text
	}
	return cty.StringVal(path.Clean(text)).WithSameMarks(values[0]), nil
}
