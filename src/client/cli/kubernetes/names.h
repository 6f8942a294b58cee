// Kubernetes has rules for names and amounts. kubectl would tell of a breach only after it had made
// some of the objects, and of a bad image not at all. These give back `text`, or throw.
#pragma once

#include <string>
#include <string_view>

namespace convene::kubernetes {

// A name for a Service, of at most `longest` characters.
std::string checked_job_name(const std::string& text, std::size_t longest);
std::string checked_namespace(const std::string& text);
// The name of a Secret or a claim.
std::string checked_object_name(std::string_view option, std::string_view text);
std::string checked_image(std::string_view option, const std::string& text);
std::string checked_resource_name(std::string_view text);
std::string checked_amount(std::string_view option, std::string_view text);

// A new name that recalls the program, such as "train-3fa2c1".
std::string make_up_job_name(std::string_view program);

}  // namespace convene::kubernetes
