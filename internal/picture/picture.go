// Package picture makes images fit to send to any provider.
//
// A provider rejects a whole request over one image that is broken or too
// large, and the conversation would carry that image into every later request.
package picture

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"image"
	"sync"

	"hrun/adapters"
)

// What [Fit] takes.
const (
	MaxBytes  = 50_000_000
	maxPixels = 64_000_000
)

// What [Fit] gives. Anthropic sets both: the side for a request with many
// images, and 5 MB for one image in base64.
const (
	fitSide  = 2000
	fitBytes = 3_700_000
)

// The errors of [Fit] read on from the name of the file and a colon.
var (
	// ErrNotImage is the error for content that is no image at all.
	ErrNotImage = errors.New("it is not an image")
	// ErrTooLarge is the error for an image of more than MaxBytes.
	ErrTooLarge = fmt.Errorf("it is an image of over %d MB, the limit: use a smaller copy", MaxBytes/1_000_000)
)

// decoding admits one image at a time, since the pixels of the largest take
// hundreds of megabytes.
var decoding sync.Mutex

// Is reports whether a file that starts with these few kilobytes is an image,
// sound or not.
func Is(head []byte) bool {
	_, ok := identify(head)
	return ok
}

// Fit returns an image as a PNG or JPEG that every provider takes, and a phrase
// that describes it and says what was done to it. A still PNG or JPEG that is
// small enough, and sound, comes back as it is.
func Fit(content []byte) (adapters.Image, string, error) {
	f, ok := identify(content)
	if !ok {
		return adapters.Image{}, "", ErrNotImage
	}
	if len(content) > MaxBytes {
		return adapters.Image{}, "", ErrTooLarge
	}
	src, err := f.inspect(content)
	if err != nil {
		return adapters.Image{}, "", f.corrupt(err)
	}
	if err := f.admit(src.still); err != nil {
		return adapters.Image{}, "", err
	}

	decoding.Lock()
	defer decoding.Unlock()
	pixels, err := f.decode(bytes.NewReader(src.still))
	if err != nil {
		return adapters.Image{}, "", f.corrupt(err)
	}
	if gray, ok := pixels.(*image.Gray); ok && src.negative {
		for i := range gray.Pix {
			gray.Pix[i] ^= 0xff
		}
	}
	size := pixels.Bounds().Size()
	if size.X == 0 || size.Y == 0 {
		return adapters.Image{}, "", f.corrupt(errors.New("it has no pixels"))
	}
	if (f.mediaType == pngType || f.mediaType == jpegType) && src.part == "" && len(content) <= fitBytes && max(size.X, size.Y) <= fitSide {
		return hashed(f.mediaType, src.still), describe(f.mediaType, size), nil
	}
	out, err := render(pixels, src.orientation, f.mediaType == jpegType)
	if err != nil {
		return adapters.Image{}, "", err
	}
	about := describe(f.mediaType, src.orientation.apply(size)) + "; " + src.part + "shown as " + describe(out.mediaType, out.size)
	return hashed(out.mediaType, out.data), about, nil
}

// admit judges an image by its header, since a decoder allocates all that the
// header claims before it reads a pixel.
func (f format) admit(content []byte) error {
	config, err := f.config(bytes.NewReader(content))
	if err != nil {
		return f.corrupt(err)
	}
	pixels := float64(config.Width) * float64(config.Height)
	if pixels > maxPixels {
		return fmt.Errorf("it is an image of %dx%d pixels, over the limit of %d million: use a smaller copy", config.Width, config.Height, maxPixels/1_000_000)
	}
	if f.densest > 0 && pixels > float64(f.densest*len(content)) {
		return f.corrupt(fmt.Errorf("%d bytes cannot hold %dx%d pixels", len(content), config.Width, config.Height))
	}
	return nil
}

func (f format) corrupt(err error) error {
	return fmt.Errorf("it is corrupt, or an unsupported kind of %s (%w)", f.mediaType, err)
}

func describe(mediaType string, size image.Point) string {
	return fmt.Sprintf("%s, %dx%d pixels", mediaType, size.X, size.Y)
}

func hashed(mediaType string, data []byte) adapters.Image {
	sum := sha256.Sum256(data)
	return adapters.Image{MediaType: mediaType, Hash: hex.EncodeToString(sum[:]), Data: data}
}
