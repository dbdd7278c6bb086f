package picture

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"
)

const (
	pngType  = "image/png"
	jpegType = "image/jpeg"
	pngMagic = "\x89PNG\r\n\x1a\n"
)

// format is how to read one kind of image file.
type format struct {
	mediaType string
	// inspect finds what the decoder does not tell, without decoding.
	inspect func(content []byte) (source, error)
	config  func(io.Reader) (image.Config, error)
	decode  func(io.Reader) (image.Image, error)
	// densest is the most pixels that a byte can hold, or 0 if there is no bound.
	densest int
}

// source is an image file, inspected.
type source struct {
	// still is a file that decodes to the picture to be shown.
	still       []byte
	orientation orientation
	// part is firstFrame or firstPage if the file holds more than that picture.
	part string
	// negative is set if the decoder swaps black and white.
	negative bool
}

const (
	firstFrame = "the first frame of its animation is "
	firstPage  = "the first of its pages is "
)

func identify(content []byte) (format, bool) {
	has := func(offset int, magic string) bool {
		return len(content) >= offset && bytes.HasPrefix(content[offset:], []byte(magic))
	}
	switch {
	case has(0, pngMagic):
		return format{pngType, inspectPNG, png.DecodeConfig, png.Decode, 8 * 1032}, true
	case has(0, "\xff\xd8\xff"):
		return format{jpegType, inspectJPEG, jpeg.DecodeConfig, jpeg.Decode, 8 * 64}, true
	// Text too may start with the letters of the next three, but has no zero byte.
	case bytes.IndexByte(content, 0) < 0:
	case has(0, "GIF87a"), has(0, "GIF89a"):
		// The header gives the size of the canvas, which no frame has to fill.
		return format{"image/gif", inspectGIF, gif.DecodeConfig, gif.Decode, 0}, true
	case has(0, "RIFF") && has(8, "WEBP"):
		return format{"image/webp", inspectWebP, webp.DecodeConfig, decodeWebP, 0}, true
	case has(0, "BM") && has(15, "\x00\x00\x00") && content[14] >= 12: // The size of its second header.
		return format{"image/bmp", inspectBMP, bmp.DecodeConfig, bmp.Decode, 8}, true
	case has(0, "II*\x00"), has(0, "MM\x00*"):
		return format{"image/tiff", inspectTIFF, tiff.DecodeConfig, tiff.Decode, 0}, true
	}
	return format{}, false
}

func inspectBMP(content []byte) (source, error) { return source{still: content}, nil }

func inspectPNG(content []byte) (source, error) {
	const framing = 12 // A chunk's length, name and checksum.
	src := source{still: append(make([]byte, 0, len(content)), pngMagic...)}
	for rest := content[len(pngMagic):]; len(rest) >= framing; {
		length := int64(binary.BigEndian.Uint32(rest))
		if length > int64(len(rest)-framing) {
			break
		}
		// As every viewer does, it passes over a damaged chunk that the picture can do without. The name of such a one starts in lower case.
		if rest[4] < 'a' || crc32.ChecksumIEEE(rest[4:8+length]) == binary.BigEndian.Uint32(rest[8+length:]) {
			src.still = append(src.still, rest[:framing+length]...)
		}
		switch string(rest[4:8]) {
		case "acTL":
			src.part = firstFrame
		case "eXIf":
			src.orientation = readEXIF(rest[8 : 8+length])
		case "IEND":
			return src, nil
		}
		rest = rest[framing+length:]
	}
	return src, io.ErrUnexpectedEOF
}

// inspectJPEG reads the segments that come before the pixels.
func inspectJPEG(content []byte) (source, error) {
	const app1, startOfScan = 0xe1, 0xda
	src := source{still: content}
	for rest := content[2:]; len(rest) >= 4 && rest[0] == 0xff && rest[1] != startOfScan; {
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		if rest[1] == app1 && bytes.HasPrefix(rest[4:end], []byte(exifMagic)) {
			src.orientation = readEXIF(rest[4:end])
			break
		}
		rest = rest[end:]
	}
	return src, nil
}

// inspectGIF steps over blocks as far as a second frame.
func inspectGIF(content []byte) (source, error) {
	const extension, frame = '!', ','
	at := func(i int) int {
		if i < len(content) {
			return int(content[i])
		}
		return 0
	}
	palette := func(flags int) int { return flags >> 7 * (6 << (flags & 7)) }
	i, frames := 13+palette(at(10)), 0
	for at(i) == extension || at(i) == frame {
		if at(i) == extension {
			i += 2
		} else if frames++; frames > 1 {
			return source{still: content, part: firstFrame}, nil
		} else {
			i += 11 + palette(at(i+9))
		}
		for at(i) > 0 {
			i += 1 + at(i)
		}
		i++
	}
	if i > len(content) {
		return source{}, io.ErrUnexpectedEOF
	}
	return source{still: content}, nil
}
