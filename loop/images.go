package loop

import (
	"cmp"

	"hrun/adapters"
	"hrun/trace"
)

// Providers refuse a request with more images, or more bytes of them.
const maxImages, maxImageBytes = 20, 12 << 20

const (
	unseenImage = "[This result is an image, and the model takes none.]"
	oldImage    = "[This image was removed to save space.]"
	bulkyImage  = "[This image was removed: the server takes no request this large.]"
)

// isBlind reports whether the model is known to take no images.
func (a *agent) isBlind() bool {
	m := a.chain.Current()
	if told, ok := m.Model().(adapters.Sighted); ok && !told.TakesImages() {
		return true
	}
	return m.Facts.Blind
}

// spareTheBlind keeps images from a model that takes none. Those of results can
// only be left from before a fallback.
func (a *agent) spareTheBlind() error {
	if !a.isBlind() {
		return nil
	}
	if len(a.talk.Messages[0].Images) > 0 {
		return adapters.Errorf(adapters.BadRequest, "the task attaches an image, and the model %s takes none: choose one that does", a.chain.Current().Model().Name())
	}
	a.mask(&trace.Masked{Before: len(a.talk.Messages), Text: unseenImage, OnlyImages: true})
	return nil
}

// shedImages removes those of results, the latest last, while there are too many.
func (a *agent) shedImages() {
	history := a.talk.Messages
	for _, masking := range []trace.Masked{{Before: max(1, lastReply(history)), Text: oldImage}, {Before: len(history), Text: bulkyImage}} {
		count, size := resultImages(a.talk.Messages)
		if count == 0 || count+len(history[0].Images) <= maxImages && size <= cmp.Or(a.learned().MostImageBytes, maxImageBytes) {
			return
		}
		masking.OnlyImages = true
		a.mask(&masking)
	}
}

// limitImages learns from a request of too many bytes, if its images are to blame.
func (a *agent) limitImages(refused *adapters.Request) bool {
	_, size := resultImages(refused.Messages)
	if size < sizeOf(refused) {
		return false
	}
	return a.learn(func(l *trace.Learned) { l.MostImageBytes = size * 3 / 4 })
}

// resultImages measures the images that can go, which those of the prompt cannot.
func resultImages(messages []*adapters.Message) (count, size int) {
	for _, m := range messages[1:] {
		for _, image := range m.Images {
			count, size = count+1, size+len(image.Data)
		}
	}
	return count, size
}

func blobsOf(images []adapters.Image) map[string][]byte {
	blobs := map[string][]byte{}
	for _, image := range images {
		blobs[image.Hash] = image.Data
	}
	return blobs
}
