# SPDX-License-Identifier: Apache-2.0
"""What an Android product and its kernel need for kSFS."""
