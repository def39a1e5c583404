"""What people read: tables, explanations, reports and files for other tools."""
