# SPDX-License-Identifier: Apache-2.0
"""File systems in a sandbox; see README.md."""
