#include "cli/page.h"

namespace ingot::cli {

std::string html_page(Json data) {
  constexpr std::string_view kPlace = "DATA GOES HERE";
  std::string page =
#include "page.inc"
      ;
  // A page is made to be passed on, and these hold the paths of its maker's files.
  data["contract"].erase("origins");
  // Without a `<`, no name can end the script or open a comment. The page's code writes names only as text.
  std::string text;
  for (const char letter : to_line(data)) text += letter == '<' ? "\\u003c" : std::string(1, letter);
  return page.replace(page.find(kPlace), kPlace.size(), text);
}

}  // namespace ingot::cli
