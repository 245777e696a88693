#include <webp/demux.h>

#include <cstring>

#include "core/support/image/decoders.h"

namespace ingot::image {
namespace {

std::string chunk(const WebPDemuxer* demuxer, const char* name) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(demuxer, name, 1, &found) == 0) return "";
  std::string bytes(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return bytes;
}

}  // namespace

Decoded decode_webp(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> demuxer(WebPDemux(&data), WebPDemuxDelete);
  if (!demuxer) refuse("the file is cut off or damaged");
  Decoded image(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_HEIGHT),
                WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_WIDTH));
  image.exif = chunk(demuxer.get(), "EXIF");
  image.xmp = chunk(demuxer.get(), "XMP ");

  // To this decoder a still is an animation of one frame.
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                   WebPAnimDecoderDelete);
  uint8_t* canvas = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &canvas, &time) == 0) refuse("the file is damaged");
  std::memcpy(image.pixels.mutable_data<uint8_t>(), canvas, image.pixels.byte_size());
  return image;
}

}  // namespace ingot::image
