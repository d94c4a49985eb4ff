"""The gate for what Genesis does by itself: permissions, approvals and the audit trail."""
