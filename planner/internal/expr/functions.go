package expr

import (
	"crypto/md5"  //nolint:gosec // The language has the function.
	"crypto/sha1" //nolint:gosec // Likewise.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/hashicorp/go-cty-funcs/cidr"
	"github.com/hashicorp/go-cty-funcs/encoding"
	"github.com/hashicorp/go-cty-funcs/uuid"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// getPureFunctions returns the functions whose result depends only on their arguments.
var getPureFunctions = sync.OnceValue(func() map[string]function.Function {
	functions := newLibraryFunctions()
	maps.Copy(functions, newCollectionFunctions())
	maps.Copy(functions, newStringFunctions())
	for name, sum := range getHashFunctions() {
		functions[name] = newStringFunction(sum)
	}
	return functions
})

func newLibraryFunctions() map[string]function.Function {
	return map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
		"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc,
		"signum": stdlib.SignumFunc,

		"chomp": stdlib.ChompFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc,
		"regexall": stdlib.RegexAllFunc, "split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc,
		"substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"upper": stdlib.UpperFunc, "formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc,

		"chunklist": stdlib.ChunklistFunc, "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
		"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc,
		"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc, "merge": stdlib.MergeFunc,
		"range": stdlib.RangeFunc, "reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc,
		"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc,
		"sort": stdlib.SortFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number),
		"tostring": stdlib.MakeToFunc(cty.String), "tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)), "toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),

		"base64decode": encoding.Base64DecodeFunc, "base64encode": encoding.Base64EncodeFunc,
		"csvdecode": stdlib.CSVDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc, "yamlencode": yaml.YAMLEncodeFunc,
		"cidrhost": cidr.HostFunc, "cidrnetmask": cidr.NetmaskFunc, "cidrsubnet": cidr.SubnetFunc,
		"cidrsubnets": cidr.SubnetsFunc, "uuidv5": uuid.V5Func,
	}
}

func newStringFunctions() map[string]function.Function {
	largeWidthPattern := regexp.MustCompile(`%[^a-zA-Z%]*\d{6}`)
	hasExcessiveWidth := func(args []cty.Value) bool {
		format, _ := AsString(args[0])
		return largeWidthPattern.MatchString(format)
	}
	return map[string]function.Function{
		"basename":    newStringFunction(path.Base),
		"dirname":     newStringFunction(path.Dir),
		"pathexpand":  newStringFunction(func(name string) string { return name }),
		"to_slash":    newStringFunction(filepath.ToSlash),
		"from_slash":  newStringFunction(filepath.FromSlash),
		"urlencode":   newStringFunction(url.QueryEscape),
		"startswith":  newPredicateFunction(strings.HasPrefix),
		"endswith":    newPredicateFunction(strings.HasSuffix),
		"strcontains": newPredicateFunction(strings.Contains),
		"format":      limitResultSize(stdlib.FormatFunc, hasExcessiveWidth),
		"formatlist":  limitResultSize(stdlib.FormatListFunc, hasExcessiveWidth),
		"indent": limitResultSize(stdlib.IndentFunc, func(args []cty.Value) bool {
			spaces, _ := AsString(args[0])
			return len(spaces) > len("999")
		}),
		"replace": limitResultSize(newVariadicFunction(3, evalReplace), func(args []cty.Value) bool {
			text, _ := AsString(args[0])
			search, _ := AsString(args[1])
			replacement, _ := AsString(args[2])
			return strings.Count(text, search)*len(replacement) > maxValueNodes*bytesPerNode
		}),
	}
}

var getHashFunctions = sync.OnceValue(func() map[string]func(string) string {
	newHashFunc := func(newHash func() hash.Hash, encode func([]byte) string) func(string) string {
		return func(text string) string {
			sum := newHash()
			sum.Write([]byte(text))
			return encode(sum.Sum(nil))
		}
	}
	return map[string]func(string) string{
		"md5":          newHashFunc(md5.New, hex.EncodeToString),
		"sha1":         newHashFunc(sha1.New, hex.EncodeToString),
		"sha256":       newHashFunc(sha256.New, hex.EncodeToString),
		"sha512":       newHashFunc(sha512.New, hex.EncodeToString),
		"base64sha256": newHashFunc(sha256.New, base64.StdEncoding.EncodeToString),
		"base64sha512": newHashFunc(sha512.New, base64.StdEncoding.EncodeToString),
	}
})

func newStringFunction(convert func(string) string) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "text", Type: cty.String}},
		Type:   function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.StringVal(convert(args[0].AsString())), nil
		},
	})
}

func newPredicateFunction(test func(text, substring string) bool) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "text", Type: cty.String}, {Name: "part", Type: cty.String}},
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
		},
	})
}

// newVariadicFunction returns a function that requires at least minArgs arguments and passes them to call unconverted.
func newVariadicFunction(minArgs int, call func(args []cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{
			Name: "arguments", Type: cty.DynamicPseudoType,
			AllowNull: true, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true,
		},
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if len(args) < minArgs {
				return cty.NilVal, errTooFewArguments
			}
			return call(args)
		},
	})
}

// limitResultSize wraps inner so that it returns ErrTooLarge if exceedsLimit is true for its arguments.
func limitResultSize(inner function.Function, exceedsLimit func(args []cty.Value) bool) function.Function {
	params, varParam := inner.Params(), inner.VarParam()
	return function.New(&function.Spec{
		Params: params, VarParam: varParam,
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if exceedsLimit(args) {
				return cty.NilVal, Errorf("%s", ErrTooLarge)
			}
			return inner.Call(args)
		},
	})
}

//nolint:wrapcheck // HCL adds the function name to the error.
func evalReplace(args []cty.Value) (cty.Value, error) {
	texts := make([]cty.Value, len(args))
	for i, arg := range args {
		if !arg.IsKnown() {
			return cty.UnknownVal(cty.String).WithSameMarks(args...), nil
		}
		texts[i], _ = convertPrimitive(arg, cty.String)
	}
	call := stdlib.ReplaceFunc
	if search, _ := AsString(args[1]); len(search) > 1 && search[0] == '/' && search[len(search)-1] == '/' {
		call, texts[1] = stdlib.RegexReplaceFunc, cty.StringVal(search[1:len(search)-1])
	}
	result, err := call.Call(texts)
	if err != nil {
		return cty.NilVal, err
	}
	return result.WithSameMarks(args...), nil
}
