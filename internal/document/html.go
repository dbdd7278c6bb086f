package document

import (
	"bytes"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
)

func readHTML(content []byte, address string, out *page) error {
	markdown := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), table.NewTablePlugin(table.WithNewlineBehavior(table.NewlineBehaviorPreserve)),
	))
	// The library gives up on a table that Markdown cannot hold, and would run its cells together.
	markdown.Register.RendererFor("tr", converter.TagTypeBlock, func(ctx converter.Context, w converter.Writer, row *html.Node) converter.RenderStatus {
		for cell := range row.ChildNodes() {
			_, _ = w.WriteString("\n\n") // It is a buffer.
			ctx.RenderNodes(ctx, w, cell)
		}
		_, _ = w.WriteString("\n\n")
		return converter.RenderSuccess
	}, converter.PriorityEarly)
	text, err := markdown.ConvertReader(bytes.NewReader(content), converter.WithDomain(address))
	if len(text) > 0 {
		out.line(string(text))
	}
	return damaged(err)
}
