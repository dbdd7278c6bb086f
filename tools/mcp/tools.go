package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"hrun/eval/plan"
	"hrun/internal/mask"
	"hrun/tools"
	"hrun/tools/files"
	"hrun/tools/files/text"
)

const (
	// maxListed ends a list whose pages never do.
	maxListed = 10000
	maxImages = 8
)

// errFailed is that of a call which the server has answered.
var errFailed = errors.New("the tool failed")

// offering is a tool that a server has, or one that stands for its resources.
type offering struct {
	*sdk.Tool
	call func(ctx context.Context, session *sdk.ClientSession, args json.RawMessage) (tools.Result, error)
}

func collect[T any](pages iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range pages {
		if all = append(all, item); err != nil {
			return nil, err
		} else if len(all) > maxListed {
			return nil, fmt.Errorf("its list has more than %d entries", maxListed)
		}
	}
	return all, nil
}

// list returns all that a server offers, which must include what the task names.
func (s *server) list(ctx context.Context) (all []offering, err error) {
	if err := s.stay(ctx); err != nil {
		return nil, err
	} else if s.Writes {
		defer s.stop()
	}
	ctx, stop := s.timed(ctx)
	defer stop()
	session := s.link.session
	has := cmp.Or(session.InitializeResult().Capabilities, new(sdk.ServerCapabilities))
	var listed []*sdk.Tool
	if has.Tools != nil {
		if listed, err = collect(session.Tools(ctx, nil)); err != nil {
			return nil, s.link.explain(err)
		}
	}
	for _, tool := range listed {
		all = append(all, offering{tool, func(ctx context.Context, session *sdk.ClientSession, args json.RawMessage) (tools.Result, error) {
			return callTool(ctx, session, tool.Name, args)
		}})
	}
	if has.Resources != nil {
		all = append(all,
			offering{&sdk.Tool{Name: "list_resources", Description: "List what read_resource of " + s.name + " can read.", InputSchema: json.RawMessage(`{"type":"object"}`)}, listResources},
			offering{&sdk.Tool{Name: "read_resource", Description: "Read a resource of " + s.name + ".",
				InputSchema: json.RawMessage(`{"type":"object","properties":{"uri":{"type":"string"}},"required":["uri"]}`)}, readResource})
	}
	names := make([]string, len(all))
	for i, o := range all {
		names[i] = o.Name
	}
	for _, pattern := range s.Only {
		if !slices.ContainsFunc(names, (&plan.Server{Only: []string{pattern}}).Wants) {
			return nil, fmt.Errorf("it has no tool that %q in only matches. It has: %.2000s", pattern, strings.Join(names, ", "))
		}
	}
	// A rule with a slip in it, or for a tool that has been renamed, would let the real one through.
	for _, p := range s.Plan.ToolRules() {
		if name, ours := strings.CutPrefix(p.Text, s.name+"."); ours && !strings.Contains(name, "*") && !slices.Contains(names, name) {
			return nil, fmt.Errorf("it has no tool %q, which the rule at %s names. It has: %.2000s", name, p.Pos, strings.Join(names, ", "))
		}
	}
	return all, nil
}

func callTool(ctx context.Context, session *sdk.ClientSession, name string, args json.RawMessage) (tools.Result, error) {
	got, err := session.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: args})
	if err != nil {
		return tools.Result{}, err
	}
	var r reading
	for _, content := range got.Content {
		switch c := content.(type) {
		case *sdk.TextContent:
			r.parts = append(r.parts, c.Text)
		case *sdk.ImageContent:
			r.add(ctx, "an image", c.Data)
		case *sdk.AudioContent:
			r.parts = append(r.parts, "[Sound, which cannot be passed on.]")
		case *sdk.ResourceLink:
			r.parts = append(r.parts, describe(c.URI, c.Name, c.Description))
		case *sdk.EmbeddedResource:
			r.addResource(ctx, c.Resource)
		}
	}
	if len(r.parts) == 0 && got.StructuredContent != nil {
		doc, _ := json.Marshal(got.StructuredContent) // It was decoded from JSON.
		r.parts = []string{string(doc)}
	}
	if got.IsError {
		err = errFailed
	}
	return r.result(), err
}

func describe(uri, name, about string) string {
	return strings.TrimSpace(fmt.Sprintf("[Resource %s: %s] %s", uri, name, about))
}

func listResources(ctx context.Context, session *sdk.ClientSession, _ json.RawMessage) (tools.Result, error) {
	var r reading
	resources, err := collect(session.Resources(ctx, nil))
	for _, resource := range resources {
		r.parts = append(r.parts, describe(resource.URI, resource.Name, resource.Description))
	}
	templates, _ := collect(session.ResourceTemplates(ctx, nil)) // Many servers lack the method.
	for _, template := range templates {
		r.parts = append(r.parts, describe(template.URITemplate, template.Name, template.Description))
	}
	return r.result(), err
}

func readResource(ctx context.Context, session *sdk.ClientSession, args json.RawMessage) (tools.Result, error) {
	var wanted struct{ URI string }
	if json.Unmarshal(args, &wanted) != nil || wanted.URI == "" {
		return tools.Result{Text: "It takes uri, a string."}, errFailed
	}
	got, err := session.ReadResource(ctx, &sdk.ReadResourceParams{URI: wanted.URI})
	if err != nil {
		return tools.Result{}, err
	}
	var r reading
	for _, resource := range got.Contents {
		r.addResource(ctx, resource)
	}
	return r.result(), nil
}

// reading is a result as it is put together.
type reading struct {
	tools.Result
	parts []string
}

func (r *reading) addResource(ctx context.Context, c *sdk.ResourceContents) {
	if c != nil && c.Blob != nil {
		r.add(ctx, c.URI, c.Blob)
	} else if c != nil {
		r.parts = append(r.parts, "[Resource "+c.URI+"]\n"+c.Text)
	}
}

// add shows bytes as read would a file.
func (r *reading) add(ctx context.Context, name string, data []byte) {
	shown, err := files.Show(ctx, name, bytes.NewReader(data), int64(len(data)), 0, 0)
	if err != nil {
		shown.Text = "[" + err.Error() + "]"
	} else if len(r.Images)+len(shown.Images) > maxImages {
		shown = tools.Result{Text: "[Another image is left out.]"}
	}
	r.parts, r.Images = append(r.parts, shown.Text), append(r.Images, shown.Images...)
}

func (r *reading) result() tools.Result {
	if r.Text = cmp.Or(strings.Join(r.parts, "\n"), "[No output.]"); len(r.Text) > tools.MaxResultBytes {
		r.Text = fmt.Sprintf("%s%s\n[That is the start of %d bytes. Ask for less.]", text.Head(r.Text, tools.MaxResultBytes-100), mask.Cut, len(r.Text))
	}
	return r.Result
}
